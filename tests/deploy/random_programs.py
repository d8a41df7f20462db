"""A program that is edited at random, and stays one that a person could have meant."""

import itertools
from dataclasses import replace

from engine.model.values import Secret
from tests.support.cloud import THING, TICKET
from tests.support.cloud_bench import urn
from tests.support.cloud_program import GROUP, PROVIDER, Out, Resource

MAX_RESOURCES = 8


def is_physical(resource):
    return resource.type in (THING, TICKET)


def is_managed(resource):
    return is_physical(resource) and resource.read_id is None


class RandomProgram:
    def __init__(self):
        self.resources = {}
        """By key, which a rename leaves as it is."""
        self._serial = itertools.count()
        self._retainable = set()
        """These never get a fixed name, which a retained object would keep from its successor."""

    def urn(self, key):
        resource = self.resources[key]
        return urn(resource.name, resource.type, resource.parent and self.urn(resource.parent))

    def edit(self, rng):
        if len(self.resources) < 5 or (len(self.resources) < MAX_RESOURCES and rng.random() < 0.2):
            return self._add(rng)
        edits = [self._remove, self._rename, self._reverse, *[self._vary] * 9]
        return rng.choice(edits)(rng, rng.choice(list(self.resources)))

    def _add(self, rng):
        key = f"r{next(self._serial)}"
        type_ = rng.choice([*[THING] * 7, TICKET, GROUP, PROVIDER])
        resource = Resource(key, key, type_, {"size": 1}, {"custom": False} if type_ == GROUP else {})
        if type_ == PROVIDER:
            resource = replace(resource, inputs={"size": 1, "region": rng.choice(["east", "west"])})
        elif type_ == THING and rng.random() < 0.12 and (read := self._other(rng, key, is_managed)):
            source = self.resources[read]
            self.resources[key] = Resource(
                key, key, source.type, provider=source.provider, read_id=Out(read, "id")
            )
            return
        elif rng.random() < 0.15:
            self._retainable.add(key)
        elif type_ == THING and rng.random() < 0.5:
            resource.inputs["name"] = f"{key}-fixed"
        self.resources[key] = resource
        for _ in range(5):
            self._vary(rng, key)

    def _other(self, rng, key, fits=lambda resource: True):
        """One that `key` can depend on without a circle."""
        users = self._users(key)
        choices = [each.key for each in self.resources.values() if each.key not in users and fits(each)]
        return rng.choice(choices) if choices and rng.random() < 0.8 else None

    def _users(self, key):
        users = [key]
        for used in users:
            users += [
                each.key for each in self.resources.values() if used in each.needs() and each.key not in users
            ]
        return users

    def _vary(self, rng, key):
        resource = self.resources[key]
        if resource.read_id:
            return
        inputs, options, links = dict(resource.inputs), dict(resource.options), {}
        aspects = ["size", "link", "depends_on", "parent"]
        if is_physical(resource):
            aspects += ["zone", "zone", "anchor", "anchor", "name", "within", "provider", "option", "option"]
        elif resource.type == PROVIDER:
            aspects += ["region"]
        match aspect := rng.choice(aspects):
            case "size":
                inputs["size"] = rng.choice([1, 2, 3, Secret(4)])
            case "zone":
                inputs["zone"] = rng.choice("abc")
            case "region":
                inputs["region"] = rng.choice(["east", "west"])
            case "name" if "name" in inputs:
                inputs["name"] = f"{key}-fixed" + rng.choice(["", "-2"])
            case "link" | "anchor":
                other = self._other(rng, key, is_physical)
                inputs[aspect] = other and Out(other, rng.choice(["uid", "uid", "id", "revision"]))
            case "within" if key not in self._retainable and not self._is_parent(key):
                other = self._other(
                    rng, key, lambda each: is_managed(each) and each.key not in self._retainable
                )
                inputs["within"], links["deleted_with"] = other and Out(other, "uid"), other
            case "depends_on":
                links["depends_on"] = tuple(filter(None, [self._other(rng, key)]))
            case "provider" if not any(each.read_id == Out(key, "id") for each in self.resources.values()):
                links["provider"] = self._other(rng, key, lambda each: each.type == PROVIDER)
            case "parent":
                links["parent"] = self._other(rng, key, self._can_be_parent)
                options["aliases"] = (*options.get("aliases", ()), self.urn(key))
            case "option":
                options |= self._option(rng, key)
        inputs = {name: value for name, value in inputs.items() if value is not None}
        self.resources[key] = replace(resource, inputs=inputs, options=options, **links)

    def _is_parent(self, key):
        return any(each.parent == key for each in self.resources.values())

    def _can_be_parent(self, resource):
        """A child would inherit `deleted_with` and `retain_on_delete`, without being of the kind for them."""
        return not resource.deleted_with and resource.key not in self._retainable

    def _option(self, rng, key):
        return rng.choice(
            [
                {"protect": rng.random() < 0.4},
                {"retain_on_delete": key in self._retainable and rng.random() < 0.7},
                {"delete_before_replace": rng.choice([True, True, None])},
                {"ignore_changes": rng.choice([(), ("size",)])},
                {"replace_on_changes": rng.choice([(), ("size",), ("link",)])},
                {"additional_secret_outputs": rng.choice([(), ("revision",)])},
            ]
        )

    def _rename(self, rng, key):
        resource = self.resources[key]
        aliases = (*resource.options.get("aliases", ()), self.urn(key)) if rng.random() < 0.7 else ()
        name = f"{key}{rng.choice('-*#$')}{next(self._serial)}"
        self.resources[key] = replace(resource, name=name, options=resource.options | {"aliases": aliases})

    def _remove(self, rng, key):
        self._free(key)
        del self.resources[key]

    def _reverse(self, rng, key):
        """What used it is now used by it."""
        users = self._users(key)[1:]
        self._free(key)
        if users := [each for each in users if each in self.resources]:
            self.resources[key] = replace(self.resources[key], depends_on=(rng.choice(users),))

    def _free(self, key):
        """Edit whatever needs `key`, so that it doesn't."""
        for reader in [each for each in self.resources.values() if each.read_id and key in each.needs()]:
            if reader.key in self.resources:
                self._remove(None, reader.key)
        for each in list(self.resources.values()):
            self.resources[each.key] = replace(
                each,
                inputs={
                    name: value
                    for name, value in each.inputs.items()
                    if getattr(value, "resource", None) != key
                },
                depends_on=tuple(other for other in each.depends_on if other != key),
                **{
                    link: None
                    for link in ("parent", "provider", "deleted_with")
                    if getattr(each, link) == key
                },
            )

    def script(self):
        """Each after what it needs."""
        listed = {}

        def add(key):
            for needed in self.resources[key].needs():
                add(needed)
            listed[key] = self.resources[key]

        for key in self.resources:
            add(key)
        return list(listed.values())
