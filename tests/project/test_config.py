import pytest

from engine.model.diagnostic import Location
from engine.model.errors import PassphraseError, StackdeckError
from engine.model.values import MASK, Secret
from engine.project.config import load_settings
from engine.secrets.passphrase import Keyring, salt_of
from tests.project.samples import AS_IN_PULUMI


def program_config(project):
    return load_settings(project, "dev").decrypt(Keyring()).for_program()[0]


@pytest.fixture
def with_secrets(shop, shop_vault):
    seal = shop_vault.cipher.encrypt
    project = shop(
        f"encryptionsalt: {salt_of(shop_vault.provider)}\nconfig:\n  size: 3\n  token:\n    secure: {seal('hunter2')}\n"
        f"  db:login:\n    port: 5432\n    password: {{secure: {seal('s3cret')}}}\n  db:host: here\n"
    )
    return load_settings(project, "dev")


@pytest.mark.parametrize(("written", "text"), AS_IN_PULUMI.items())
def test_a_scalar_reaches_the_program_as_from_pulumi(shop, written, text):
    assert program_config(shop(f"config:\n  a: {written}\n")) == {"shop:a": text}


@pytest.mark.parametrize(
    "source",
    [
        "config:\n  shop:a: é\n  aws:tags: {b: 1, c: 2}\n",
        "\ufeff---\r\n# Note\r\nconfig:\r\n    a: é  # why\r\n    aws:config:tags: {c: 2, b: 1}\r\n---\r\n",
        "x: &x {b: 1, c: 9}\ny: &y {b: 9}\nconfig:\n  <<: {a: é}\n  aws:tags: {c: 2, <<: [*x, *y]}",
        '{"config": {"a": "é", "aws:tags": {"b": 1, "c": 2}}}',
        "config:\n  shop:a: é\n  aws:tags: {b: 1, c: 2}\n".encode("utf-16"),
    ],
)
def test_however_a_file_is_saved_it_has_one_meaning_and_one_digest(shop, source):
    clean = load_settings(shop("config: {shop:a: é, aws:tags: {b: 1, c: 2}}"), "dev")
    settings = load_settings(shop(source), "dev")
    assert settings.stored == {"shop:a": "é", "aws:tags": {"b": 1, "c": 2}}
    assert settings.digest == clean.digest


@pytest.mark.parametrize("source", [None, "", "# Nothing yet\n", "config:\n", "secretsprovider: passphrase"])
def test_a_missing_or_empty_file_is_empty_settings(shop, source):
    settings = load_settings(shop(source), "dev")
    assert (settings.stored, settings.secrets_provider) == ({}, None)


def test_the_digest_follows_the_stack_and_the_projects_defaults(shop):
    projects = [("config: {a: 1}", ""), ("config: {a: 2}", ""), ("config: {a: 2}", "config: {b: 1}")]
    assert len({load_settings(shop(*each), "dev").digest for each in projects}) == 3


def test_the_project_fills_in_what_the_stack_leaves_out(shop):
    declared = (
        "config:\n  size: 1\n  debug: {type: boolean, default: false}\n  aws:region: eu-west-1\n"
        "  tags: {value: {a: 1}}\n  db.port: '80'\n  since: {default: 2024-01-01}\n"
    )
    assert program_config(shop("config: {size: 2, tags: {b: 2}, db: {host: h}}", declared)) == {
        "aws:region": "eu-west-1",
        "shop:db": '{"host":"h","port":80}',
        "shop:debug": "false",
        "shop:since": "2024-01-01",
        "shop:size": "2",
        "shop:tags": '{"b":2}',
    }


def test_all_missing_values_are_named_with_the_commands_that_set_them(shop):
    settings = load_settings(shop("", "config:\n  a: {}\n  b: {type: string, secret: true}"), "dev")
    with pytest.raises(StackdeckError, match="no value for `a`, `b`") as raised:
        settings.decrypt(Keyring())
    assert "stackdeck config set --secret b VALUE" in raised.value.diagnostic.hint


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("type: integer", "'-3'", "1.5"),
        ("type: boolean", "true", "yes"),
        ("type: string", "3", "[a]"),
        ("type: object", "{a: 1}", "a"),
        ("type: array, items: {type: integer}", "[1, '2']", "[1, true]"),
    ],
)
def test_declared_types_are_checked(shop, declared, good, bad):
    declared = f"config: {{a: {{{declared}}}}}"
    assert program_config(shop(f"config:\n  a: {good}", declared))
    with pytest.raises(StackdeckError, match=r"Pulumi\.dev\.yaml:2: `a` must be of type"):
        program_config(shop(f"config:\n  a: {bad}", declared))


def test_a_declared_secret_must_be_encrypted(shop):
    with pytest.raises(StackdeckError, match="must be a secret"):
        program_config(shop("config: {a: hunter2}", "config: {a: {type: string, secret: true}}"))


def test_secrets_are_masked_without_a_passphrase(with_secrets):
    assert with_secrets.masked() == {
        "db:host": "here",
        "db:login": {"port": 5432, "password": Secret(MASK)},
        "shop:size": "3",
        "shop:token": Secret(MASK),
    }


def test_programs_and_providers_are_told_which_values_hold_a_secret(with_secrets, shop_vault):
    config = with_secrets.decrypt(shop_vault.keyring)
    login = '{"password":"s3cret","port":5432}'
    assert config.for_program() == (
        {"db:host": "here", "db:login": login, "shop:size": "3", "shop:token": "hunter2"},
        ["db:login", "shop:token"],
    )
    assert config.for_package("db") == {"host": "here", "login": Secret(login)}
    assert "hunter2" not in repr(config)


def test_get_needs_the_passphrase_only_for_a_secret(with_secrets, shop_vault):
    assert with_secrets.get("db:login.port", Keyring(), path=True) == 5432
    assert with_secrets.get("db:login.password", shop_vault.keyring, path=True) == Secret("s3cret")
    with pytest.raises(PassphraseError):
        with_secrets.get("token", Keyring())


@pytest.mark.parametrize("key", ["absent", "token.secure", "db:login[0]"])
def test_get_names_a_key_that_is_not_set(with_secrets, key):
    with pytest.raises(StackdeckError, match="is not set"):
        with_secrets.get(key, Keyring(), path=True)


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("config:\n  a: 'hunter2\n  b: 1\n", 2, "not valid YAML"),
        ("config:\n\ta: hunter2\n", 2, "indented with a tab"),
        ("config:\n\xa0\xa0a: hunter2\n", 2, "no-break space"),
        ("config:\n  a:\xa0hunter2\n  b: 1\n", 2, "no-break space"),
        ("```yaml\nconfig: {}\n```\n", 1, "code fence"),
        ("config:\n  a: hunter2: x\n", 2, "not valid YAML"),
        ("config:\n  a: 1\n  b: *hunter2\n", 3, "no anchor"),
        ("config: &a\n  b: *a\n", 2, "no anchor"),
        ("config:\n  a: hunter2\n  a: x\n", 3, "set twice, here and on line 2"),
        ("config:\n  a: hunter2\n  shop:a: x\n", 3, "the same key"),
        ("config:\n  a:b:c: hunter2\n", 2, "not a config key"),
        ("config:\n  a: {{ hunter2 }}\n", 2, "key must be text"),
        ("config:\n  a: .inf\n", 2, "finite"),
        ("config:\n  <<: hunter2\n", 2, "takes a map"),
        ("config:\n  - hunter2\n", 1, "must be a map"),
        ("hunter2\n", 1, "must be a map"),
        ("config: {}\n---\na: hunter2\n", 3, "second YAML document"),
        (b"config:\n  a: hunter2\xe9\n", 2, "not UTF-8"),
        ("config:\n  a: {secure: hunter2}\n", 2, "no `encryptionsalt`"),
        ("config:\n  a: {secure: hunter2}\nencryptionsalt: SALT", 2, "can't be decrypted"),
        ("secretsprovider: hashivault://hunter2@vault\n", 1, "hashivault URL doesn't name a key"),
        ("secretsprovider: base64key://hunter2\n", 1, '"base64key" is not supported'),
        ("secretsprovider: hashivault://k\nconfig:\n  a: {secure: hunter2}\n", 3, "no `encryptedkey`"),
        ("\nencryptedkey: hunter2\n", 2, "`encryptedkey`"),
        ("environment:\n  - hunter2\n", 1, "`environment`"),
        pytest.param("a: " + "[" * 500, 1, "nested more than 64", id="deep"),
        pytest.param("#" * 4_000_001, None, "larger than 4 MB", id="large"),
        pytest.param(
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            14,
            "aliases expanded",
            id="aliases",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_without_its_values(shop, shop_vault, source, line, words):
    project = shop(
        source.replace("SALT", salt_of(shop_vault.provider)) if isinstance(source, str) else source
    )
    with pytest.raises(StackdeckError, match=words) as raised:
        load_settings(project, "dev").decrypt(shop_vault.keyring)
    diagnostic = raised.value.diagnostic
    assert diagnostic.location == Location("Pulumi.dev.yaml", line)
    assert diagnostic.hint
    assert "hunter2" not in repr(diagnostic)
