"""Questions and Ctrl+C, on a real pty."""

import psutil

from tests.e2e.kubernetes.helpers import objects, write
from tests.support.cluster import wait_for

SECRET = 'pulumi.export("password", pulumi.Output.secret("hunter" + "22"))'

# It tells the test its process id, and then waits for the file `go`.
WAITING = """
import os, pathlib, time

def wait(_=None):
    pathlib.Path("../pid.tmp").write_text(str(os.getpid()))
    os.rename("../pid.tmp", "../pid")
    while not os.path.exists("../go"):
        time.sleep(0.02)
"""


def waiting_program(shop) -> psutil.Process:
    file = shop.folder.parent / "pid"
    wait_for(file.exists, "the program to start waiting", 90)
    return psutil.Process(int(file.read_text()))


def test_an_update_asks_shows_details_and_takes_only_a_yes_given_after_the_plan(offline_shop, terminal):
    offline_shop.write('pulumi.export("greeting", "hello")')
    up = terminal("up")
    up.process.sendline("yes")
    up.answer("Update shop/dev? [yes/No/details]", "details")
    up.see('+ create Stack "shop-dev"')
    up.answer("[yes/No/details]", "")

    assert up.status() == 1
    assert up.text.endswith("not approved, so nothing was changed")
    assert offline_shop.stack.history() == []


def test_one_question_accepts_all_the_renames(offline_shop, terminal):
    offline_shop.write("""
        site = pulumi.ComponentResource("shop:index:Site", "site")
        for name in "abc":
            pulumi.ComponentResource("shop:index:Page", name, opts=pulumi.ResourceOptions(parent=None))
    """)
    offline_shop.run("up", "--yes")
    offline_shop.edit("parent=None", "parent=site")

    up = terminal("up")
    up.see('3 resources moved under Site "site"')
    up.answer("[yes/No/details]", "details")
    up.see("Site$shop:index:Page::c")
    up.answer("[yes/No/details]", "yes")
    up.answer("Update shop/dev? [yes/No/details]", "yes")

    assert up.status() == 0
    assert offline_shop.stack.history()[0].state_edits == 3


def test_a_save_at_the_question_ends_the_approval(offline_shop, terminal):
    offline_shop.write('pulumi.export("greeting", "hello")')
    up = terminal("up")
    up.see("[yes/No/details]")
    offline_shop.edit("hello", "unseen")
    up.answer("[yes/No/details]", "yes")

    assert up.status() == 1
    assert "__main__.py has changed since the plan was made" in up.text
    assert (offline_shop.stack.history(), offline_shop.stack.holders()) == ([], [])


async def test_a_destroy_needs_the_stacks_name(offline_shop, terminal):
    await offline_shop.up()
    for answer, status in ("yes", 1), ("dev", 0):
        destroy = terminal("destroy")
        destroy.answer('Destroy shop/dev? Type "dev" to confirm, or "details":', answer)
        assert destroy.status() == status
        assert len(offline_shop.stack.snapshot().records) == status


def test_a_passphrase_is_asked_for_in_view_never_shown_and_ctrl_c_ends_the_question(
    offline_shop, terminal, monkeypatch
):
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    offline_shop.write(SECRET)
    up = terminal("up", "--yes")
    up.answer("New passphrase for this stack's secrets:", "open sesame")
    up.answer("Repeat the passphrase:", "open sesame")
    assert up.status() == 0
    assert "password: [secret]" in up.text
    assert "sesame" not in up.text

    preview = terminal("preview")
    preview.see("Passphrase for this stack's secrets:")
    assert not preview.process.getecho()
    preview.process.sendintr()
    assert preview.status() == 1
    assert preview.process.getecho()

    assert "PULUMI_CONFIG_PASSPHRASE" in offline_shop.run("preview", status=1).stderr


def test_ctrl_c_ends_a_preview_and_its_program(offline_shop, terminal):
    offline_shop.write(WAITING + "wait()")
    preview = terminal("preview")
    preview.see("Previewing shop/dev")
    program = waiting_program(offline_shop)
    processes = [program, program.parent()]

    preview.process.sendintr()

    assert preview.status() == 1
    assert [each for each in processes if each.is_running()] == []


def test_ctrl_c_stops_an_update_and_a_second_abandons_its_running_step(shop, cluster, terminal):
    write(
        shop,
        """
        web = Deployment("web", spec=pods("does-not-exist"))
        ConfigMap("after", opts=Options(depends_on=[web]))
        """,
    )
    up = terminal("up")
    up.answer("[yes/No/details]", "y")
    up.see("0/1 pods ready")

    up.process.sendintr()
    up.see("Press Ctrl+C again")
    assert up.process.isalive()
    up.process.sendintr()

    assert up.status() == 1
    assert "the update was abandoned" in up.text
    assert objects(shop, cluster) == {}
    assert "web" in [record.urn.name for record in shop.stack.snapshot().records]
    assert shop.stack.holders() == []


def test_a_step_that_the_preview_couldnt_show_is_asked_about_and_ctrl_c_is_a_no(shop, cluster, terminal):
    write(
        shop,
        """
        def then(name):
            return lambda _: ConfigMap(name, metadata={"name": name}).metadata.uid
        Output.from_input(then("first")(None)).apply(then("second")).apply(then("third"))
        """,
    )
    up = terminal("up")
    up.answer("[yes/No/details]", "yes")
    up.see('+ create ConfigMap "second"')
    up.answer("Do it? [y/N/all]", "y")
    up.see('+ create ConfigMap "third"')
    up.process.sendintr()

    assert up.status() == 1
    assert objects(shop, cluster).keys() == {"first", "second"}
    assert shop.stack.holders() == []


def test_new_asks_for_its_names(terminal, tmp_path):
    new = terminal("new", "kubernetes-python", "--dir", str(tmp_path / "site"))
    new.answer("Project name (the folder's):", "blog")
    new.answer("Stack name (dev):", "staging")

    assert new.status() == 0
    assert "name: blog" in (tmp_path / "site" / "Pulumi.yaml").read_text()
    assert 'Created the stack "staging"' in new.text
