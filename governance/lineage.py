"""Which changes a version holds, once rollbacks are followed to what they restored."""

from skills.models import Skill, SkillVersion

ROLLBACK = "rollback:v"


def sources_of(skill: Skill) -> dict[int, str]:
    return dict(SkillVersion.objects.filter(skill=skill).values_list("version", "source"))


def origins_of(sources: dict[int, str]) -> dict[int, int]:
    """For each version, the one that first had its content."""
    origins: dict[int, int] = {}
    for version, source in sorted(sources.items()):
        restored = source.removeprefix(ROLLBACK)
        origins[version] = version if restored == source else origins[int(restored)]
    return origins


def lineage_of(version: int, origins: dict[int, int]) -> list[int]:
    """The versions whose changes are in this one, oldest first."""
    found = []
    while version:
        found.append(origins[version])
        version = origins[version] - 1
    return found[::-1]
