"""Boykov and Kolmogorov's (2004) maximum flow, in float64.

Search trees grow from the source and from the sink. Where they meet, flow is pushed along the path; nodes
that this cuts off find new parents, so the trees are never built again.
"""

import numpy as np
from numba import njit

#: What a node has in place of the arc to its parent.
FREE, ROOT, ORPHAN = -1, -2, -3


@njit(cache=True, nogil=True)
def source_side(cost: np.ndarray, first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The smallest optimal set of nodes with x = 1, for the fields of a `MinCut`."""
    n = len(cost)
    # Arcs 2e and 2e + 1 are edge e in its two directions. Each node's arcs form a linked list.
    arcs, following = np.full(n, -1, np.int32), np.empty(2 * len(first), np.int32)
    head, room = np.empty(2 * len(first), np.int32), np.empty(2 * len(first))
    for arc in range(len(head)):
        tail, head[arc] = (
            (second[arc // 2], first[arc // 2]) if arc & 1 else (first[arc // 2], second[arc // 2])
        )
        following[arc], arcs[tail], room[arc] = arcs[tail], arc, weight[arc // 2]
    excess, parent = -cost, np.full(n, FREE, np.int32)
    # sink[v] is 1 in the sink's tree. For an arc out of v, ``arc ^ sink[v]`` runs the way that flow does when
    # the arc's head is v's child.
    sink, waiting = np.zeros(n, np.uint8), np.zeros(n, np.bool_)
    stamp, depth = np.zeros(n, np.int64), np.ones(n, np.int32)
    queue, orphans = np.empty(n + 1, np.int32), np.empty(n + 1, np.int32)
    front = back = clock = 0
    for v in range(n):
        if excess[v] != 0:
            parent[v], sink[v], waiting[v], queue[back] = ROOT, excess[v] < 0, True, v
            back += 1

    while front != back:
        v, bridge = queue[front], -1
        arc = arcs[v] if parent[v] != FREE else -1
        while arc >= 0:
            u = head[arc]
            if room[arc ^ sink[v]] > 0:
                if parent[u] == FREE:
                    parent[u], sink[u], stamp[u], depth[u] = arc ^ 1, sink[v], stamp[v], depth[v] + 1
                    if not waiting[u]:
                        waiting[u], queue[back], back = True, u, (back + 1) % (n + 1)
                elif sink[u] != sink[v]:
                    bridge = arc ^ sink[v]
                    break
            arc = following[arc]
        if bridge < 0:
            waiting[v], front = False, (front + 1) % (n + 1)
            continue

        push = room[bridge]
        for side in range(2):
            u = head[bridge ^ side ^ 1]
            while parent[u] != ROOT:
                push, u = min(push, room[parent[u] ^ side ^ 1]), head[parent[u]]
            push = min(push, abs(excess[u]))
        room[bridge] -= push
        room[bridge ^ 1] += push
        taken = added = 0
        for side in range(2):
            u = head[bridge ^ side ^ 1]
            while u >= 0:
                if parent[u] == ROOT:
                    excess[u] += push if side else -push
                    left, above = excess[u], -1
                else:
                    arc = parent[u] ^ side ^ 1
                    room[arc] -= push
                    room[arc ^ 1] += push
                    left, above = room[arc], head[parent[u]]
                if left == 0:
                    parent[u], orphans[added] = ORPHAN, u
                    added += 1
                u = above

        clock += 1
        while taken != added:
            v, taken = orphans[taken], (taken + 1) % (n + 1)
            best, least, arc = FREE, n + 1, arcs[v]
            while arc >= 0:
                u = head[arc]
                if parent[u] != FREE and sink[u] == sink[v] and room[arc ^ sink[v] ^ 1] > 0:
                    steps = 0
                    while stamp[u] != clock and parent[u] >= 0:
                        steps, u = steps + 1, head[parent[u]]
                    if parent[u] != ORPHAN:
                        if parent[u] == ROOT:
                            stamp[u], depth[u] = clock, 1
                        steps, u = steps + depth[u], head[arc]
                        if steps < least:
                            best, least = arc, steps
                        while stamp[u] != clock:
                            stamp[u], depth[u] = clock, steps
                            steps, u = steps - 1, head[parent[u]]
                arc = following[arc]
            parent[v] = best
            if best != FREE:
                stamp[v], depth[v] = clock, least + 1
                continue
            arc = arcs[v]
            while arc >= 0:
                u = head[arc]
                if parent[u] != FREE and sink[u] == sink[v]:
                    if room[arc ^ sink[v] ^ 1] > 0 and not waiting[u]:
                        waiting[u], queue[back], back = True, u, (back + 1) % (n + 1)
                    if parent[u] == arc ^ 1:
                        parent[u], orphans[added], added = ORPHAN, u, (added + 1) % (n + 1)
                arc = following[arc]
    return (parent != FREE) & (sink == 0)
