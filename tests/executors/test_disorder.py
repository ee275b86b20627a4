import contextlib
import random

import psutil

from headwater.model.notices import Exited, Forked, NotForked
from tests.support.executor import dag_file, eventually, is_alive

THREAD = "import threading; threading.Timer(600, id).start()"


def test_every_ticket_ends_exactly_once_and_nothing_leaks_whatever_dies(driver):
    chance = random.Random(7)
    me = psutil.Process()
    strangers, descriptors = set(me.children(recursive=True)), me.num_fds()
    tops = {"a": "", "b": "", "c": "", "threaded": THREAD, "crashes": "os.abort()"}
    for name, top in tops.items():
        driver.write(f"{name}.py", dag_file("d", top, t="time.sleep(0.01)"))
    driver.start(watch=True, max_warm_parents=2)
    tickets, given_work, seen = [], set(), set()

    def hand_out_work():
        for forked in driver.told(Forked):
            if forked.ticket not in given_work:
                given_work.add(forked.ticket)
                driver.executor.send(forked.ticket, driver.job(forked.ticket, "d", "t"))
        return True

    for step in range(150):
        name = chance.choice(list(tops))
        tickets.append(driver.request(f"{name}.py"))
        ours = sorted(set(me.children(recursive=True)) - strangers, key=lambda each: each.pid)
        seen.update(each.pid for each in ours)
        roll = chance.random()
        if roll < 0.2:
            driver.executor.kill(chance.choice(tickets[-5:]), chance.choice([0, 0.01]))
        elif roll < 0.3:
            driver.write(f"{name}.py", dag_file("d", f"{tops[name]}\n# {step}", t="pass"))
        elif ours and (roll < 0.45 or step == 75):
            with contextlib.suppress(psutil.NoSuchProcess):
                (ours[0] if step == 75 else chance.choice(ours[1:] or ours)).kill()
        driver.listen(0.01)
        hand_out_work()

    driver.until(lambda: hand_out_work() and len(driver.told(Exited | NotForked)) >= len(tickets))
    stories = {
        tuple(type(each) for each in driver.told(Forked | NotForked | Exited, ticket))
        for ticket in tickets
    }
    assert stories == {(Forked, Exited), (NotForked,)}
    driver.executor.close()
    assert [pid for pid in seen if is_alive(pid)] == []
    eventually(lambda: me.num_fds() <= descriptors)
