from tests.e2e.state.helpers import TIMEOUT_SECONDS

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_config_is_set_shown_and_removed_in_pulumis_shapes(offline_shop):
    shop, file = offline_shop, offline_shop.folder / "Pulumi.dev.yaml"
    file.write_text("# Ours\nconfig:\n  shop:size: 1  # small\n")
    shop.run("config", "set", "--path", "db.ports[0]", "5432")
    shop.run("config", "set", "--secret", "key", stdin="line one\nlíne two\n", env=ASCII_LOCALE)
    assert shop.json("config") == {
        "shop:db": {"value": '{"ports":[5432]}', "objectValue": {"ports": [5432]}, "secret": False},
        "shop:key": {"secret": True},
        "shop:size": {"value": "1", "secret": False},
    }
    assert shop.run("config", "get", "key").stdout == "line one\nlíne two\n"
    wrong = shop.run("config", "get", "key", status=1, env={"PULUMI_CONFIG_PASSPHRASE": "wrong"})
    assert "passphrase is not the one" in wrong.stderr
    shop.run("config", "rm", "db")
    assert "`db` is not set" in shop.run("config", "get", "db", status=1).stderr
    assert "# Ours\n" in file.read_text()
    assert "  shop:size: 1  # small\n" in file.read_text()


def test_a_slip_neither_stores_nor_prints_a_secret_in_the_clear(offline_shop):
    shop = offline_shop
    shop.stack.set_config("db.password", "old", secret=True, path=True)
    for arguments, advice, status in (
        ("--path db.password hunter2", "--plaintext", 1),
        ("--secret key --hunter2", "put -- before it", 2),
        ("--secret key my hunter2", "quote it", 2),
    ):
        refusal = shop.run("config", "set", *arguments.split(), status=status).stderr
        assert advice in refusal
        assert "hunter2" not in refusal + (shop.folder / "Pulumi.dev.yaml").read_text()
    shop.run("config", "set", "--plaintext", "--path", "db.password", "--", "-open")
    assert shop.stack.config() == {"shop:db": {"password": "-open"}}


def test_an_empty_pipe_leaves_the_value_and_an_empty_argument_replaces_it(offline_shop):
    shop = offline_shop
    shop.stack.set_config("key", "old", secret=True)
    for flag, piped in ("--secret", ""), ("--plaintext", "\n"):
        assert "no value was given" in shop.run("config", "set", flag, "key", stdin=piped, status=1).stderr
    assert shop.run("config", "get", "key").stdout == "old\n"
    shop.run("config", "set", "--secret", "key", "")
    assert shop.run("config", "get", "key").stdout == "\n"


def test_concurrent_sets_lose_no_value_even_if_each_brings_the_first_secret(offline_shop, start):
    flags = ["--secret"] * 3 + ["--plaintext"] * 3
    setters = [
        start(offline_shop, "config", "set", flag, f"k{at}", f"v{at}") for at, flag in enumerate(flags)
    ]
    assert [(each.communicate(timeout=TIMEOUT_SECONDS)[0], each.returncode) for each in setters] == [
        ("", 0)
    ] * 6
    values = offline_shop.json("config", "--show-secrets")
    assert {key: each["value"] for key, each in values.items()} == {
        f"shop:k{at}": f"v{at}" for at in range(6)
    }
