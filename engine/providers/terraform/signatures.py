"""Checks the OpenPGP signature on a release's list of checksums, by OpenTofu's rules.

An expired key is accepted, because releases outlive their keys. A revoked one is not.
"""

from collections.abc import Sequence

from openpgp.composed import DetachedSignature, SignedPublicKey
from openpgp.errors import Error


def require_signed(document: bytes, signature: bytes, armored_keys: Sequence[str]) -> None:
    """Raise ValueError unless one of the keys, or a subkey of one, made `signature` over `document`."""
    try:
        keys = [key for armored in armored_keys for key in SignedPublicKey.from_armor_many(armored)[0]]
    except Error:
        raise ValueError("the signing key that its registry lists can't be read") from None
    try:
        signatures = DetachedSignature.from_bytes_many(signature)
    except Error:
        raise ValueError("the release's signature can't be read") from None
    made = [(key, each) for key in keys for each in signatures if _verifies(each, key, document)]
    if not made:
        raise ValueError("the release is not signed by any key that its registry lists")
    if all(_is_revoked(key, each) for key, each in made):
        raise ValueError("the release is signed by a key that has been revoked")


def _verifies(signature: DetachedSignature, key: SignedPublicKey, document: bytes) -> bool:
    try:
        signature.verify(key, document)
    except Error:
        return False
    return True


def _is_revoked(key: SignedPublicKey, signature: DetachedSignature) -> bool:
    issuers = {*signature.signature.issuer_fingerprint(), *signature.signature.issuer_key_id()}
    subkeys = [each for each in key.public_subkeys if issuers & {each.key.fingerprint, each.key.key_id}]
    return bool(key.details.revocation_signatures) or any(
        each.typ() == "subkey-revocation" for subkey in subkeys for each in subkey.signatures
    )
