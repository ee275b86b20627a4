"""`python -m headwater.runner ROLE DESCRIPTOR`: how the local executor starts its processes."""

import sys

from headwater.runner import zygote
from headwater.runner.forker import run_and_exit
from headwater.runner.wire import adopt_socket

_ROLES = {"zygote": zygote.serve, "spawned": zygote.take_role}


def main() -> None:
    if len(sys.argv) != 3 or sys.argv[1] not in _ROLES:
        sys.exit("This module is started by Headwater's executor. Use `headwater up` instead.")
    role, control = _ROLES[sys.argv[1]], adopt_socket(int(sys.argv[2]))
    del sys.argv[1:]
    run_and_exit(lambda: role(control))


if __name__ == "__main__":
    main()
