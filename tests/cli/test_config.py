def test_a_providers_credential_is_stored_encrypted_unless_plaintext_is_asked_for(cli):
    cli("config", "set", "aws:secretKey", "wJalrXUtnFEMI")
    cli("config", "set", "aws:region", "eu-west-1")
    cli("config", "set", "--path", "terraform:vault.config.token", "hvs.7f3a")
    cli("config", "set", "--plaintext", "cloudflare:apiToken", "shown")

    assert {key: each["secret"] for key, each in cli("config", "--json").json.items()} == {
        "aws:secretKey": True,
        "aws:region": False,
        "terraform:vault": True,
        "cloudflare:apiToken": False,
    }
