"""Which names hold secrets."""

from collections.abc import Collection

MASK = "***"
DEFAULT_SENSITIVE_FIELDS = frozenset(
    {
        "access_key",
        "access_token",
        "api_key",
        "apikey",
        "authorization",
        "connection_string",
        "keyfile_dict",
        "passphrase",
        "passwd",
        "password",
        "private_key",
        "secret",
        "service_account",
        "token",
    }
)


def sensitive_words(added: str) -> frozenset[str]:
    """`added` is Airflow's setting `[core] sensitive_var_conn_names`."""
    return DEFAULT_SENSITIVE_FIELDS.union(filter(None, map(str.strip, added.lower().split(","))))


def is_sensitive(name: str, words: Collection[str]) -> bool:
    return any(word in name.lower() for word in words)
