"""Finding which things are linked, directly or through others."""

import numpy as np

from cohortdb.geometry.outline import Ints


def connected_groups(n_members: int, firsts: Ints, seconds: Ints) -> Ints:
    """Number the groups from 0, and give each member's group. Link k joins the members `firsts[k]` and `seconds[k]`.

    SciPy's `connected_components` does the same, but importing it takes each process longer than measuring 30 masks.
    """
    leaders = np.arange(n_members)  # a group's leader is its lowest member
    while len(firsts):
        np.minimum.at(leaders, np.maximum(firsts, seconds), np.minimum(firsts, seconds))
        while (leaders[leaders] != leaders).any():
            leaders = leaders[leaders]

        # Go on with the links between different groups, as links between their leaders.
        is_between_groups = leaders[firsts] != leaders[seconds]
        firsts = leaders[firsts[is_between_groups]]
        seconds = leaders[seconds[is_between_groups]]
    is_leader = leaders == np.arange(n_members)
    group_of_leader: Ints = np.cumsum(is_leader) - 1
    return group_of_leader[leaders]
