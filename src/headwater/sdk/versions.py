"""The releases of Airflow whose names Headwater provides."""

from headwater.rules.provider_names import PROVIDED_VERSIONS, STANDARD

AIRFLOW_VERSION = PROVIDED_VERSIONS["apache-airflow"]
SDK_VERSION = PROVIDED_VERSIONS["apache-airflow-task-sdk"]
STANDARD_PROVIDER_VERSION = PROVIDED_VERSIONS[STANDARD]

AIRFLOW_V_3_0_PLUS = AIRFLOW_V_3_1_PLUS = AIRFLOW_V_3_1_3_PLUS = AIRFLOW_V_3_2_PLUS = True
AIRFLOW_V_3_3_PLUS = AIRFLOW_V_3_4_PLUS = True


def get_base_airflow_version_tuple() -> tuple[int, ...]:
    return tuple(int(part) for part in AIRFLOW_VERSION.split("."))
