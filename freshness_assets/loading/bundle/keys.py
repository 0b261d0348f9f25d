"""The keys of Databricks' schema: those that we act on, and those that only its cloud can."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


BUNDLE = _words("bundle include variables targets environments resources presets definitions")
BUNDLE_CLOUD = _words(
    "workspace artifacts sync permissions run_as experimental scripts python $schema"
)
TARGET = _words("default mode variables presets resources bundle")
TARGET_CLOUD = _words("workspace artifacts sync permissions run_as git cluster_id compute_id")
PRESETS = _words("name_prefix trigger_pause_status jobs_max_concurrent_runs tags")
PRESETS_CLOUD = _words("pipelines_development source_linked_deployment artifacts_dynamic_version")

JOB = _words(
    """name description tags parameters tasks schedule trigger triggers continuous queue health
    max_concurrent_runs timeout_seconds email_notifications webhook_notifications
    notification_settings"""
)
JOB_CLOUD = _words(
    """job_clusters environments environment_variables permissions access_control_list run_as
    run_as_user_name git_source budget_policy_id usage_policy_id performance_target deployment
    duration_target edit_mode format parent_path lifecycle id job_id"""
)

TASK = _words(
    """task_key description depends_on run_if disabled timeout_seconds max_retries health
    min_retry_interval_millis retry_on_timeout email_notifications webhook_notifications
    notification_settings"""
)
TASK_CLOUD = _words(
    """new_cluster existing_cluster_id job_cluster_key environment_key environment_variables_key
    libraries compute disable_auto_optimization"""
)
CLOUD_TASK_TYPES = _words(
    """ai_function_task ai_runtime_task alert_task clean_rooms_notebook_task dashboard_task
    dbt_cloud_task dbt_platform_task dbt_task gen_ai_compute_task power_bi_task
    python_operator_task python_wheel_task spark_jar_task spark_submit_task"""
)

PIPELINE = _words(
    """name catalog schema target libraries configuration parameters continuous notifications
    root_path trigger filters ingestion_definition gateway_definition"""
)
PIPELINE_CLOUD = _words(
    """clusters serverless serverless_compute_id photon channel edition development environment
    event_log storage permissions run_as tags budget_policy_id usage_policy_id id
    deployment restart_window parent_path allow_duplicate_names dry_run lifecycle testing
    pipeline_type data_sampling"""
)
