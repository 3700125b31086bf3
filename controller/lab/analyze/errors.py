"""Why a figure is missing."""

from plant_adapters.errors import AdhdpError

MORE_EXCITATION = (
    "Analyse the run that did the learning (--run), or record a new one: with --fresh, or with "
    "learner.exploration.floor = 0.2, or with pulses on the command."
)
NO_MODEL = (
    "No linear model of low order explains this run. Record one in which the plant stays near its "
    "goal, does not change, and is not touched."
)


class CannotShowError(AdhdpError):
    """The run's data cannot show a figure. The text says why, and what to record."""
