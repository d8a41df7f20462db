"""The alias that a preview advises works in the project's language. Python's is tested with Kubernetes."""

import pytest

from tests.support import sdks
from tests.support.projects import Shop

JAVASCRIPT = """
const pulumi = require("@pulumi/pulumi");
const site = new pulumi.ComponentResource("shop:index:Site", "site");
new pulumi.ComponentResource("shop:index:Page", "NAME", {}, { OPTIONS });
"""
GO = """
package main

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		site, page := &pulumi.ResourceState{}, &pulumi.ResourceState{}
		if err := ctx.RegisterComponentResource("shop:index:Site", "site", site); err != nil {
			return err
		}
		return ctx.RegisterComponentResource("shop:index:Page", "NAME", page, OPTIONS)
	})
}
"""


@pytest.mark.parametrize(
    ("language", "program", "parent"),
    [
        pytest.param("javascript", JAVASCRIPT, "parent: site", id="javascript"),
        pytest.param("go", GO, "pulumi.Parent(site)", id="go", marks=pytest.mark.slow),
    ],
)
async def test_the_advised_alias_makes_the_move(
    offline_shop, tmp_path, monkeypatch, language, program, parent
):
    sdks.use(sdks.go_environment() if language == "go" else sdks.node_environment(), monkeypatch)
    entry = sdks.nginx_project(language, tmp_path / language)
    shop = Shop(entry.parent)

    def declare(name, *options):
        entry.write_text(program.replace("NAME", name).replace("OPTIONS", ", ".join(options)))

    try:
        declare("home")
        await shop.up()
        for name, *options in ("start", parent), ("start",):
            declare(name, *options)
            [warning] = (await shop.preview()).diagnostics
            declare(name, *options, warning.hint.partition(" the option ")[2])
            update = (await shop.up()).update
            assert (update.state_edits, list(update.counts)) == (1, ["same"])
    finally:
        await shop.close()
