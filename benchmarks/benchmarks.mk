.PHONY: bench bench-all

bench: servers ## Measure the webhook and the producer beside their baselines; needs wrk
	$(BIN)/python -m compileall -q core producer admission ui/pod_scaler capacity cli
	$(BIN)/python -m benchmarks.webhook
	$(BIN)/python -m benchmarks.producer --labels-only
	$(BIN)/python -m benchmarks.producer

bench-all: bench browser ## Those, and every other command
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.following
	$(BIN)/python -m benchmarks.cycles
	$(BIN)/python -m benchmarks.import_cache
	$(BIN)/python -m benchmarks.ui
	$(BIN)/python -m benchmarks.dashboard
	$(BIN)/python -m benchmarks.fit
	$(BIN)/python -m benchmarks.headroom
