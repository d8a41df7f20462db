"""The functions of plans and of `apply` blocks. They are imported at first use, since a YAML plan may call none."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from engine.providers.hosts.puppet.calls import Function


class _Functions(Mapping[str, Function]):
    def __init__(self, *, in_apply: bool) -> None:
        self._in_apply = in_apply

    @cached_property
    def _loaded(self) -> Mapping[str, Function]:
        from engine.providers.hosts.plans.functions import library
        from engine.providers.hosts.puppet.functions import FUNCTIONS, declarations

        return FUNCTIONS | (declarations.library if self._in_apply else library)

    def __getitem__(self, name: str) -> Function:
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)


IN_PLANS = _Functions(in_apply=False)
IN_APPLY = _Functions(in_apply=True)
