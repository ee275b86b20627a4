"""Stated limits on what users hand over. Input past one is refused with its name."""

MAX_ID_CHARS = 250
MAX_URI_CHARS = 1500
MAX_PARTITION_KEY_CHARS = 250
MAX_PARTITION_FAN_OUT = 1000
MAX_MAPPED_WIDTH = 10_000
MAX_EXTRA_BYTES = 1024 * 1024
MAX_CONF_BYTES = 1024 * 1024
MAX_JSON_DEPTH = 100
MAX_XCOM_BYTES = 48 * 1024 * 1024
MAX_MESSAGE_BYTES = 512 * 1024 * 1024
# Escapes, indentation and an envelope make a body larger and deeper than the extra or conf in it.
MAX_BODY_BYTES = 8 * MAX_EXTRA_BYTES
MAX_BODY_DEPTH = MAX_JSON_DEPTH + 4
MAX_LOGIN_BODY_BYTES = 16 * 1024
MAX_PASSWORD_CHARS = 1024
