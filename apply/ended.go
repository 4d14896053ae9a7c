package apply

import "berth.dev/berth/health"

// hasFailed and isRunning decide whether an object that runs to an end may be
// deleted. They ask berth's own rules beside the user's, so that a mistake in a
// rule cuts no migration short and runs none twice.

func (j *job) hasFailed(it *item) bool {
	return j.judge.Judge(it.live).State == health.Failed && j.ownJudge.Judge(it.live).State == health.Failed
}

func (j *job) isRunning(it *item) bool {
	return j.judge.Judge(it.live).State == health.Pending || j.ownJudge.Judge(it.live).State == health.Pending
}
