"""How many independent coin flips a sample of values from 0 to 1 is worth.

Each size is for the lower limit. For the upper, pass 1 - p.
"""

LEAST_ALLOWANCE = 0.01
"""Keeps a size from hanging on the rounding of a mean at the very end of its range."""


def of_items(p: float, items: int, squares: float) -> float:
    """`squares` is the sum of the items' squared distances from their mean `p`."""
    return equivalent_flips(p, p, items, squares)


def of_clusters(p: float, clusters: int, squared_weights: float, spread: float) -> float:
    """With `w` a cluster's share of the items, the sums of w² and of w²(mean - p)²/(1 - w)."""
    if clusters < 2:
        return clusters
    even_clusters = 1 / squared_weights
    variance = (1 - 1 / clusters) * spread
    return equivalent_flips(p, p, even_clusters, even_clusters**2 * variance)


def equivalent_flips(low: float, high: float, units: float, squares: float) -> float:
    """The fewest for any mean from `low` to `high`."""
    # Allows for one fall to the bottom of the range that the sample did not happen to show.
    allowance = max(4 * high * high, LEAST_ALLOWANCE)
    most = units * min(low * (1 - low), high * (1 - high))
    return units * ((most + allowance) / (min(squares, most) + allowance))
