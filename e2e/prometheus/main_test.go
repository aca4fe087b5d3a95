package main

func Example() {
	main()
	// Output:
	// retry_attempts_total{retry_outcome="retrying",retry_policy_name="billing"} 2
	// retry_attempts_total{retry_outcome="succeeded",retry_policy_name="billing"} 1
	// retry_call_duration_seconds_count{retry_outcome="succeeded",retry_policy_name="billing"} 1
	// retry_task_lateness_seconds_count{retry_task_kind="invoice"} 3
	// retry_task_run_duration_seconds_count{retry_outcome="retrying",retry_task_kind="invoice"} 2
	// retry_task_run_duration_seconds_count{retry_outcome="succeeded",retry_task_kind="invoice"} 1
	// retry_task_runs_total{retry_outcome="retrying",retry_task_kind="invoice"} 2
	// retry_task_runs_total{retry_outcome="succeeded",retry_task_kind="invoice"} 1
	// retry_wait_duration_seconds_count{retry_policy_name="billing"} 2
}
