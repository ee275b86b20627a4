"""One party's way to the store, on which any commit can go wrong."""

import contextlib

from headwater.model.errors import UnavailableError

CRASH_BEFORE = "crash before a commit"
CRASH_AFTER = "crash after a commit"
REFUSED = "commit fails"
UNANSWERED = "commit succeeds, and reports failure"
CUT_OFF = "connection lost within a transaction"
GLITCH = "unexpected error within a transaction"
FATES = (CRASH_BEFORE, CRASH_AFTER, REFUSED, UNANSWERED, CUT_OFF, GLITCH)


class Crash(BaseException):
    """The party's process is gone, as after `kill -9`. No handler of the product sees it."""


class Glitch(Exception):
    """Stands for an error that nobody foresaw, and that does not come again."""


class Connection:
    """To the product this is the `Database`."""

    def __init__(self, world, party, is_reliable=False):
        """One that is reliable fails only in an outage."""
        self._is_reliable = is_reliable
        self._world, self._party, self._real = world, party, world.journal.database
        self.went_well = False
        """The last write was committed, and said so."""
        self.may_glitch = False
        self.after_commit = lambda: None

    def __getattr__(self, name):
        return getattr(self._real, name)

    def read(self):
        self._reach()
        return self._real.read()

    def write_logs(self):
        return self.write()

    @contextlib.contextmanager
    def write(self):
        self.went_well = False
        self._reach()
        world = self._world
        fate = None if self._is_reliable else world.next_fate()
        may_glitch, self.may_glitch = self.may_glitch, False
        with self._real.write() as tx:
            tx.commit_early = lambda: self._commit_early(tx)
            if fate == CUT_OFF or (fate == GLITCH and may_glitch):
                tx.execute = self._failing(tx.execute, fate, world.time.rng.randrange(12))
            yield tx
            if fate in (CRASH_BEFORE, REFUSED):
                self._strike(fate)
        world.time.count("commits")
        world.ledger.audit(self._party, world.journal.committed())
        if fate in (CRASH_AFTER, UNANSWERED):
            self._strike(fate)
        self.went_well = True
        self.after_commit()

    def _commit_early(self, tx):
        """Only code from which a guard has been cut calls this, to split its transaction in two."""
        tx.connection.exec_driver_sql("COMMIT")
        self._world.ledger.audit(self._party, self._world.journal.committed())
        tx.connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _reach(self):
        if not self._world.reaches_store(self._party):
            raise UnavailableError("The store is away.")

    def _failing(self, execute, fate, statements):
        def failing(*arguments):
            nonlocal statements
            statements -= 1
            if statements == -1:
                self._strike(fate)
            return execute(*arguments)

        return failing

    def _strike(self, fate):
        self._world.time.fault(fate, self._party)
        if fate in (CRASH_BEFORE, CRASH_AFTER):
            raise Crash
        raise (Glitch if fate == GLITCH else UnavailableError)(fate)
