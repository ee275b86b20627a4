"""A DAG belongs to the file that makes it, not to every file that imports that one."""

from headwater.model.notices import NotForked, Removed
from tests.support.executor import Driver, dag_file

FACTORY = "from airflow.sdk import DAG\ndef make(name):\n    with DAG(name): pass\n"
ADDS_A_TASK = """\
from airflow.providers.standard.operators.empty import EmptyOperator
from base import dag
EmptyOperator(task_id="more", dag=dag)
"""


def test_an_imported_dag_stays_with_its_own_file(tmp_path):
    with Driver(tmp_path) as driver:
        driver.write("producer.py", dag_file("producer", "orders = 1", t="return 1"))
        driver.write("consumer.py", dag_file("consumer", "from producer import orders"))
        driver.write("factory.py", FACTORY)
        driver.write("maker.py", dag_file("maker", "import factory; factory.make('made')"))
        driver.write("base.py", "from airflow.sdk import DAG\ndag = DAG('base')\n")
        driver.write("extender.py", ADDS_A_TASK)
        driver.write("lists.py", "from airflow.sdk import DAG\ndags = [DAG('listed')]\n")
        driver.write("a_shower.py", dag_file("shower", "import lists; [shown] = lists.dags"))
        driver.start(watch=True)
        assert driver.dag_ids("a_shower.py") == ["shower", "listed"]
        assert driver.dag_ids("producer.py") == ["producer"]
        assert driver.dag_ids("consumer.py") == ["consumer"]
        assert driver.dag_ids("maker.py") == ["made", "maker"]
        assert driver.dag_ids("extender.py") == ["base"], "its task must not vanish unreported"

        driver.write(".airflowignore", "producer.py\n")
        driver.until(lambda: driver.dag_ids("consumer.py") == ["producer", "consumer"])
        assert driver.run("consumer.py", "producer", "t") == 1


def test_a_file_deleted_while_nothing_watches_is_told_as_removed(tmp_path):
    with Driver(tmp_path) as driver:
        path = driver.write("gone.py", dag_file("gone"))
        driver.start()
        path.unlink()
        assert isinstance(driver.answer(driver.request("gone.py")), NotForked)
        assert driver.told(Removed) == [Removed("gone.py")]
