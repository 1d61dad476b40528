"""The program that runs Qlib's `qrun` on the workflow that its argument names."""

import os
import sys


def main(workflow_file: str) -> None:
    # Newer versions of MLflow use Qlib's default store only if they are told to.
    os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")
    from qlib.workflow import recorder

    try:
        from qlib.cli.run import workflow
    except ModuleNotFoundError:
        # It was here before Qlib 0.9.7.
        from qlib.workflow.cli import workflow

    # Qlib logs metrics on a thread, and on a busy machine reads one back half written. With no caller it logs at once.
    recorder.AsyncCaller = lambda: None
    workflow(workflow_file)


if __name__ == "__main__":
    main(sys.argv[1])
