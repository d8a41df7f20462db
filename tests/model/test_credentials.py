import pytest

from engine.model.credentials import with_credentials_marked
from engine.model.redaction import Redactor
from engine.model.values import Secret, has_secret

KUBECONFIG = "apiVersion: v1\nkind: Config\nclusters:\n- name: a\nusers:\n- user:\n    token: tok-7f3a9c51\n"


@pytest.mark.parametrize(
    "settings",
    [
        {"kubeconfig": KUBECONFIG},
        {"kubeconfig": '{"clusters": []}'},
        {"kubeconfig": {"clusters": []}},
        {"secretKey": "wJalr/K7MDENG/bPxRfi"},
        {"config": {"client_secret": "x"}},
        {"password": "/starts/like/a.path"},
        {"credentials": '{"type": "service_account"}'},
        {"auth": '{"password":"hunter22"}'},
        {"url": "postgres://app:hunter22@db/app"},
        {"keyMaterial": "-----BEGIN EC PRIVATE KEY-----\nMHc=\n"},
        {"registryAuth": [{"address": "a", "password": "b"}]},
    ],
)
def test_a_credential_is_marked(settings):
    assert has_secret(with_credentials_marked("any", settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"kubeconfig": "~/.kube/config"},
        {"credentials": "keys/ci.json"},
        {"privateKey": "~/.ssh/id_ed25519"},
        {"tokenFile": "/run/token", "region": "eu-west-1", "bypass": "yes"},
        {"skipCredentialsValidation": "true", "useToken": "false", "token": ""},
        {"url": "https://db.example:5432/a@b"},
    ],
)
def test_a_path_or_an_ordinary_setting_is_not(settings):
    assert with_credentials_marked("any", settings) is settings


def test_the_token_in_a_kubeconfig_is_masked_and_its_common_lines_are_not():
    redactor = Redactor()
    redactor.learn(Secret(KUBECONFIG))

    text = "apiVersion: v1, kind: ConfigMap, Bearer "
    assert redactor.mask(f"{text}tok-7f3a9c51") == f"{text}[secret]"


def test_a_secrets_data_is_known_decoded():
    redactor = Redactor()
    redactor.learn({"data": Secret({"password": "aHVudGVyMjI=", "user": "YWRtaW4="})})

    marked = redactor.search.marked({"env": "PW=hunter22", "role": "admin"})

    assert marked == {"env": Secret("PW=hunter22"), "role": "admin"}


def test_one_of_many_secrets_is_found():
    redactor = Redactor()
    redactor.learn([Secret(f"secret-{number:04}") for number in range(200)])

    assert redactor.search.is_in("a secret-0199!")
    assert not redactor.search.is_in("a secret-0200!")
