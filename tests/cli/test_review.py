"""The review for scripts and colleagues: JSON, Markdown, saved plans and the detailed exit status."""

import asyncio
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from engine.model.plan import Basis, Plan, Request
from engine.model.values import Secret
from tests.review.samples import CONFIG_MAP, step
from tests.tui.programs import PARTS, plan_a_release
from tui.views.markdown import MAX_CHARACTERS, plan_markdown

RELEASED_PLAN = next((Path(__file__).parents[1] / "fixtures/stackdeck-9449e34").rglob("plan.json"))


async def test_json_markdown_and_a_saved_plan_have_the_same_edits(shop, cli, tmp_path, monkeypatch):
    await plan_a_release(shop)
    file = str(tmp_path / "plan.json")

    planned = (await asyncio.to_thread(cli, "preview", "--json", "--save-plan", file)).json
    markdown = (await asyncio.to_thread(cli, "preview", "--markdown")).stdout

    odd, usual, image, conf = planned["edits"]
    assert odd["path"] == "spec.template.spec.containers[app].resources.requests.memory"
    assert (odd["old"], odd["new"], odd["odd"], len(odd["urns"]), len(usual["urns"])) == (
        "128Mi",
        "64Mi",
        True,
        1,
        7,
    )
    assert (image["new"], image["changes"][0]["new"]) == ("shop/{name}:1.5", "shop/cart:1.5")
    assert [urn.rpartition("::")[2] for urn in image["unaffected"]] == ["checkout"]
    assert (conf["op"], conf["places"], conf["new"], len(conf["follows"])) == (
        "replace",
        ["http"],
        "  size 8m;\n",
        2,
    )
    assert markdown.index("! payments") < markdown.index("<details>")
    assert markdown.count("<details>") == 16

    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    (shop.folder / "Pulumi.yaml").unlink()
    assert cli("plan", "show", file, "--json").json["edits"] == planned["edits"]
    assert cli("plan", "show", file, "--markdown").stdout == markdown
    assert "128Mi → 64Mi  ! payments" in cli("plan", "show", file).stdout


def test_a_plan_of_the_last_release_is_shown_and_another_file_is_named(offline_shop, cli, tmp_path):
    (other := tmp_path / "preview.json").write_text(json.dumps({"steps": []}))

    assert re.search(r"^\d+ edits? · ", cli("plan", "show", str(RELEASED_PLAN)).stdout, re.MULTILINE)
    assert "is not a plan of Stackdeck's" in cli("plan", "show", str(other), status=1).stderr


async def test_the_detailed_exit_status(offline_shop, cli):
    def status(*arguments):
        return offline_shop.run("preview", *arguments, status=None).returncode

    offline_shop.write(PARTS)
    assert status("--detailed-exitcode") == 2
    await offline_shop.up()
    assert status("--detailed-exitcode", "--json") == 0
    assert status("--detailed-exitcode", "--json", "--markdown") == 1
    assert status("--no-such-flag", "--detailed-exitcode") == status("-detailed-exitcode") == 1
    assert status("--no-such-flag") == 2
    offline_shop.write("raise ValueError('out of cheese')")
    failed = offline_shop.run("preview", "--detailed-exitcode", "--markdown", status=1)
    assert "**The preview failed**" in failed.stdout
    assert "out of cheese" in failed.stdout


def plan_of(steps):
    return Plan(Request(), "0123456789abcdef", "", Basis(), tuple(steps))


class Rendered(HTMLParser):
    """The tags of a rendered page, and its text inside and outside code."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self._in_code = set(), {True: "", False: ""}, False
        self.feed(MarkdownIt().render(markdown))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.text[self._in_code] += data


@pytest.mark.parametrize(
    "text",
    [
        "</code></summary></details><img src=x>",
        "```\n# title\n````\n@team",
        "[link](http://x) **@team** #1",
        "blank\n\n<b>@team",
    ],
)
def test_users_text_stays_text_in_markdown(text):
    page = Rendered(
        plan_markdown(
            [plan_of([step(CONFIG_MAP, text, {text: "a\nb", "s": 1}, {text: text, "s": Secret("hidden")})])]
        )
    )

    assert page.tags == {"h3", "p", "pre", "code", "details", "summary"}
    assert all(
        line in page.text[True] and line not in page.text[False] for line in filter(None, text.split("\n"))
    )
    assert "hidden" not in page.text[True]


@pytest.mark.parametrize("value", ["same", "😀 {} " * 20])
def test_markdown_fits_a_comment_and_counts_what_it_leaves_out(value):
    steps = [
        step(CONFIG_MAP, f"map-{n}", {"k": "old"}, {"k": value.replace("{}", f"n{n}")}) for n in range(1500)
    ]

    markdown = plan_markdown([plan_of(steps)])

    assert MAX_CHARACTERS - 1000 < len(markdown.encode("utf-16-le")) // 2 <= MAX_CHARACTERS
    left_out = int(re.search(r"the diffs of ([\d,]+) resources", markdown)[1].replace(",", ""))
    assert left_out + markdown.count("<details>") == 1500
    assert ("more lines, left out" in markdown) == (value != "same")
