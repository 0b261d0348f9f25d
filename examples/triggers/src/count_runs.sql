SELECT trigger_type, result_state, count(*) AS runs
FROM system.lakeflow.job_run_timeline
WHERE result_state IS NOT NULL
GROUP BY ALL;
