"""A configuration for the real OpenTofu to apply, and importing the state that it writes."""

import json

from engine.model.plan import Kind, Request, TerraformImport

TOKEN = "hunter2-token"
ODD = 'a"b\\c\n""" + exit() + """ ${x} \u202e é'
SHOP = {
    "main.tf": r"""
        variable "token" {
          default   = "hunter2-token"
          sensitive = true
        }
        provider "random" { alias = "other" }
        resource "random_pet" "name" { length = 3 }
        resource "random_password" "db" {
          length  = 20
          special = false
          keepers = { token = var.token, plain = "x" }
          lifecycle { create_before_destroy = true }
        }
        resource "random_integer" "port" {
          count    = 2
          min      = 0
          max      = 9007199254740993
          provider = random.other
        }
        resource "tls_private_key" "key" { algorithm = "ED25519" }
        resource "tls_self_signed_cert" "site" {
          private_key_pem       = tls_private_key.key.private_key_pem
          validity_period_hours = 1000
          allowed_uses          = ["server_auth"]
          subject { common_name = "www.${random_pet.name.id}.test" }
        }
        resource "local_file" "env" {
          for_each = toset(["a-b", "a_b"])
          filename = "out/${each.key}"
          content  = "${each.key} ${random_password.db.result}"
        }
        resource "terraform_data" "mark" { input = random_pet.name.id }
        data "local_file" "env" { filename = local_file.env["a-b"].filename }
        resource "local_file" "copy" {
          filename = "out/copy"
          content  = "copy of ${data.local_file.env.content}"
        }
        module "site" {
          source   = "./site"
          for_each = toset(["x.y", "a\"b\\c\n\"\"\" + exit() + \"\"\" $${x} \u202e é"])
          label    = each.key
        }
        output "name" { value = random_pet.name.id }
        output "facts" { value = { size = 1.5, none = null, list = [1, null, "x"], empty = {} } }
        output "password" {
          value     = random_password.db.result
          sensitive = true
        }
        output "login" {
          value     = { user = "admin", pin = 1234 }
          sensitive = true
        }
    """,
    "site/main.tf": """
        variable "label" {}
        resource "random_id" "tag" {
          byte_length = 8
          keepers     = { (var.label) = var.label }
        }
        module "inner" {
          source = "./inner"
          tag    = random_id.tag.hex
        }
    """,
    "site/inner/main.tf": """
        variable "tag" {}
        resource "random_pet" "name" { prefix = var.tag }
    """,
}
SITES = [f"site[{json.dumps(key, ensure_ascii=False)}]" for key in ("x.y", ODD)]
NAMES = [
    *("name", "db", "port[0]", "port[1]", "key", "site", 'env["a-b"]', 'env["a_b"]', "copy"),
    *(f"{site}.{name}" for site in SITES for name in ("tag", "inner.name")),
]


def import_request(state, out="") -> dict:
    return {"kind": Kind.IMPORT, "from_terraform": TerraformImport(str(state), out)}


def files_in(*folders) -> dict:
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def records(shop) -> dict:
    return {each.urn.name: each for each in shop.stack.snapshot(reveal=True).records if each.is_physical}


def edit_instance(state, type_: str, **fields) -> dict:
    """Update fields of the first instance of that type in the state file."""
    document = json.loads(state.read_text())
    instance = next(each for each in document["resources"] if each["type"] == type_)["instances"][0]
    instance.update(fields)
    state.write_text(json.dumps(document))
    return instance


async def refusal(shop, state, **options) -> str:
    plan = await shop.stack.preview(Request(**import_request(state, **options)))
    return "\n".join(f"{each.headline} {each.hint}" for each in plan.errors)
