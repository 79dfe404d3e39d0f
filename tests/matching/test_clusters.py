import random
from itertools import combinations

from whctl.build.tasks.matching.clusters import Groups, Link


def test_groups_equal_those_of_joining_sets_one_link_at_a_time():
    for seed in range(200):
        rng = random.Random(seed)
        apart, *joins = (rng.sample(list(combinations(range(12), 2)), count) for count in (4, 14))
        groups, sets = Groups(apart), {record: {record} for record in range(12)}
        for one, other in joins[0]:
            union = sets[one] | sets[other]
            is_allowed = not any({a, b} <= union for a, b in apart)
            assert groups.join(Link(one, other, 1, "")) == is_allowed
            sets |= dict.fromkeys(union, union) if is_allowed else {}
        assert [groups.root(record) for record in range(12)] == [min(sets[record]) for record in range(12)]


def test_a_weak_link_is_doubtful_once_for_two_groups_and_never_after_a_decision():
    groups = Groups([(1, 5)])
    groups.join(Link(1, 2, 1, ""))
    weak = [Link(2, 3, 0.8, ""), Link(1, 3, 0.7, ""), Link(1, 2, 0.6, ""), Link(2, 5, 0.6, "")]
    assert list(groups.undecided(weak)) == weak[:1]
