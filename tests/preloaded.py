"""What the process that forks the tests' commands imports beforehand."""

import gc

gc.disable()

import leaklab.pipeline.audits.membership.audit  # noqa: E402
import leaklab.pipeline.audits.property.audit  # noqa: E402
import leaklab.pipeline.cli.main  # noqa: E402
import leaklab.pipeline.config.job_config  # noqa: E402
import leaklab.pipeline.summary.page  # noqa: E402, F401

gc.freeze()
gc.enable()
