"""A model that the user names in the prompt."""

from __future__ import annotations

import re

from scrimp.providers.models import Catalogue, Profile, plain_name

_QUOTED = re.compile(r"```.*?(```|\Z)|`[^`\n]*`|\"[^\"\n]*\"|^>.*?$", re.DOTALL | re.MULTILINE)
# A command of its own, so that "don't use opus" and "we use opus frames" are not one.
_COMMAND = re.compile(
    r"(?:^|[.!?,;:(] ?|\b(?:please|and|but|now|just|can you|let's) )(?:use|switch to) (?:the )?(?:claude )?"
    r"([a-z][\w.-]*\w(?: \d(?:\.\d)?\b)?)"
    r"(?= ?(?:$|[.,;:!?)-])| (?:for|to|and|here|on|please|model|now|this)\b)",
    re.MULTILINE,
)
_FAMILY = re.compile(r"[a-z]{3,}$|(?<=^claude-)[a-z]+")
_EVERYDAY_WORDS = {"mini", "nano", "pro", "flash", "lite", "codex", "max"}


def commanded_model(prompt: str, catalogue: Catalogue, provider: str) -> Profile | None:
    """From "use opus", "switch to sonnet 5.5" or a full name. The last command counts."""
    named = (
        model_called(name, catalogue, provider) for name in reversed(_COMMAND.findall(_own_words(prompt)))
    )
    return next(filter(None, named), None)


def model_called(name: str, catalogue: Catalogue, provider: str) -> Profile | None:
    """By its full name, or by its family's, which stands for the preferred one."""
    spelled = plain_name(name.replace(" ", "-"))
    named = [catalogue.profile_of(spelled), catalogue.profile_of(f"claude-{spelled}")]
    named += [profile for profile in _by_preference(catalogue) if _family(profile) == spelled]
    return next((profile for profile in named if provider and profile.provider == provider), None)


def mentions_a_model(prompt: str, catalogue: Catalogue, provider: str) -> bool:
    """Then the user has an opinion, even if it is not put as a command."""
    families = {_family(one) for one in catalogue.models.values() if one.provider == provider}
    return not families.isdisjoint(re.findall(r"[a-z]+", _own_words(prompt)))


def _own_words(prompt: str) -> str:
    return _QUOTED.sub("_", prompt.lower())


def _by_preference(catalogue: Catalogue) -> list[Profile]:
    listed = [catalogue.profile_of(name) for names in catalogue.tiers.values() for name in names]
    return [*listed, *reversed(list(catalogue.models.values()))]


def _family(profile: Profile) -> str:
    found = _FAMILY.search(profile.name)
    return found[0] if found and found[0] not in _EVERYDAY_WORDS else ""
