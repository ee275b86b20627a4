"""The releases of Airflow whose names Headwater provides."""

AIRFLOW_VERSION = "3.4.0"
SDK_VERSION = "1.4.0"
STANDARD_PROVIDER_VERSION = "1.22.1"

AIRFLOW_V_3_0_PLUS = AIRFLOW_V_3_1_PLUS = AIRFLOW_V_3_1_3_PLUS = AIRFLOW_V_3_2_PLUS = True
AIRFLOW_V_3_3_PLUS = AIRFLOW_V_3_4_PLUS = True


def get_base_airflow_version_tuple() -> tuple[int, ...]:
    return tuple(int(part) for part in AIRFLOW_VERSION.split("."))
