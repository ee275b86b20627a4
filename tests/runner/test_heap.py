import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's counters.")


def numbers_printed_by(program):
    start = "import mmap, os, psutil, resource\nfrom headwater.runner import heap\n"
    printed = subprocess.check_output([sys.executable, "-c", start + program], text=True)
    return [int(word) for word in printed.split()]


def test_new_objects_lie_on_few_pages_once_the_gaps_are_filled():
    before, after = numbers_printed_by("""
kept = [bytes(200) for _ in range(20_000)]
del kept[::100]
def pages():
    made = [bytes(200) for _ in range(100)]
    return len({id(each) // 4096 for each in made})
print(pages())
heap.fill_gaps()
print(pages())
""")
    assert after <= 15 < before


def test_huge_pages_keep_the_data_and_leave_reserved_memory_empty():
    grown_mb, is_whole = numbers_printed_by("""
data = b"0123456789abcdef" * 2**20
reserved = mmap.mmap(-1, 256 * 2**20, mmap.MAP_PRIVATE)
reserved[::2**21] = b"x" * 128
before = psutil.Process().memory_info().rss
heap.use_huge_pages()
grown = psutil.Process().memory_info().rss - before
print(grown // 2**20, int(data.count(b"0123456789abcdef") == 2**20))
""")
    assert grown_mb < 16
    assert is_whole
