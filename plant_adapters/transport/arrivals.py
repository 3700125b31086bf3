"""Measures a board against the host's clock, from when its states arrive."""


def host_seconds_per_unit(stamps: list[tuple[float, float]], guess: float) -> float:
    """From pairs of an arrival time and a count or a time on the board. 0 if that stands still."""
    # States are only ever late, so the promptest at each end are the ones to compare.
    third = max(1, len(stamps) // 3)
    first, last = (
        min(part, key=lambda stamp: stamp[0] - guess * stamp[1])
        for part in (stamps[:third], stamps[-third:])
    )
    return (last[0] - first[0]) / (last[1] - first[1]) if last[1] > first[1] else 0.0
