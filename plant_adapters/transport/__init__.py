"""Ways to reach a device. They know no cart and no game."""
