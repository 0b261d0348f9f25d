"""What a ride costs. Edit a price while the server runs, and the views that use it are rebuilt."""

CENTS_A_MINUTE = {"classic": 10, "electric": 25}
FREE_MINUTES = 5


def fare(bike: str, minutes: int) -> int:
    return max(minutes - FREE_MINUTES, 0) * CENTS_A_MINUTE[bike]
