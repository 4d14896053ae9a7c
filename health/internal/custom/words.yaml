# The words in which operators report. All are lower case; a phrase such as
# UpToDate or UP_TO_DATE is written without its breaks.

# In working order. With un-, in-, dis-, non- or not- in front, the opposite.
good: >-
  ready available healthy running active ok okay green up online live alive
  operational serving stable steady normal established bound accepted admitted
  approved programmed resolved valid validated verified synced synchronized
  synchronised insync uptodate current reconciled applied deployed installed
  provisioned created configured enabled exists present connected reachable
  attached allocated assigned issued signed published propagated compliant
  inuse working functional updated upgraded promoted converged consistent
  satisfied enforced loaded mounted unsealed joined linked listening
  streaming watching replicating protected responsive realized realised
  latest asexpected resolvedrefs true good operating inservice
  distributed rolledout idle standby monitoring open leader released delivered
  discovered unchanged nochanges nodrift trusted secured granted cached stored
  uploaded downloaded built mirrored replicated merged resumed recovered
  migrated activated exported generated rendered stabilized settled errorfree
  accessible correct reserved injected managing enforcing accepting primary secondary passive ran
# Finished successfully.
done: >-
  succeeded success successful successfully succeed complete completed done
  finished passed pass restored imported executed processed accomplished
# Steps on the way, which do not show that the end was reached.
milestone: >-
  initialized initialised launched registered scheduled started submitted
  bootstrapped acknowledged observed found supported authorized authenticated
  prepared initiated
# Steps that as a phase are where some operators come to rest.
resting: initialized initialised registered started
# Said of a part, as in VolumeCreated, these show a step and not the end.
made: created generated
# A condition in -ed or -able is taken to be good when true, but for these.
plain: >-
  changed required needed detected occurred limited locked managed disabled
  skipped triggered used reached scaled restarted adopted detached drained
  cordoned fenced preempted removed
bad: >-
  failed failure failures failing fail fails error errors errored err fatal
  degraded stalled stuck broken crashed crash crashloop backoff red critical
  invalid rejected refused denied forbidden aborted abort cancelled canceled
  timeout timedout exceeded expired revoked missing notfound lost down offline
  dead killed evicted faulted faulty fault conflict conflicted conflicts
  misconfigured mismatch violation violated outofsync outdated blocked
  exception problem problems unable cannot insufficient incompatible
  unschedulable unrecoverable terminal rollback rolledback corrupt corrupted
  recoverable throttled interrupted disrupted pressure duplicate duplicated
  impaired orphan orphaned bad oom fallback unsatisfiable exhausted
  loop poweroff abnormal malformed inconclusive unsupported
  unresponsive unrecognized drifting diverged deadlock exhaustion leaked overloaded
  abandoned crashing panic panicked mismatched mismatching erroring
  inoperable
# Under way. Any other word in -ing that opens a phase is read the same.
busy: >-
  progressing progress inprogress reconciling provisioning creating updating
  upgrading installing deploying initializing initialising starting restarting
  scaling resizing rolling migrating restoring recovering syncing applying
  configuring processing preparing building issuing bootstrapping deleting
  terminating stopping draining retrying promoting finalising finalizing
  setting backing remediating modifying rebalancing reloading replacing pausing resuming
  synchronizing rebuilding downloading uploading cloning importing loading pulling
  inspecting validating verifying registering attaching detaching expanding
  decommissioning uninstalling suspending reconfiguring redeploying
  doing reconciliation new init initial yellow unknown false deleted terminated sealed
# Ongoing work, when a phase ends in one or says that one has begun.
activity: >-
  initialization initialisation installation creation deletion provision build
  bootstrap setup upgrade update rollout restart migration recovery failover
  switchover maintenance validation allocation resize rebalance reconcile
  scale prepare decommission create install upload download
# Not yet, wherever in a phrase they stand.
waiting: >-
  pending waiting wait awaiting queued requested needs partially partial warning
  warn already being almost pre be awaited todo deferred delayed postponed
  enqueued inqueue incomplete unfinished hold onhold gated starved draft
# Stopped. That passes only if the spec, an annotation or a label asks for it:
paused: paused suspended hibernated hibernating hibernation stopped halted
# with one of these words as a value, or in the name of a field that is set
pause: pause paused suspend suspended hibernate hibernated hibernation stop stopped halt halted shutdown standby
# and does not end in one of these,
setting: timeout seconds period policy signal hook delay
# or by turning off a field that ends in one of these.
switch: running enabled enable active online started start replicas size instances power state reconcile reconciliation
# Reasons for which a condition is false because it does not apply.
idle: >-
  disabled skipped notrequired notneeded notapplicable notconfigured notenabled
  notrequested unmanaged notmanaged
negation: not no non never without

# Conditions that sum up the others.
summary: ready available healthy succeeded complete completed
# Conditions that count even beside a true summary.
essential: >-
  ready available healthy succeeded synced reconciled reconcilesuccess
  reconcilesucceeded reconciliationsucceeded reconcilecomplete accepted admitted
  programmed resolvedrefs valid installed established deployed applied
  compliant uptodate
# A condition with this name or one of these words gives advice and never decides.
advisory: >-
  warning warnings deprecated deprecation upgradeable upgradable
  recommended recommendation drifted upgradeavailable updateavailable advisory

# A kind whose name ends in one of these is a piece of work, and must finish,
work: >-
  run job jobset task workflow backup restore experiment build migration upload download
  batch scan rebalance operation execution opsrequest trial
# unless its name also holds one of these.
recurring: cron scheduled schedule scaled periodic session recurring

# A field with one of these words shows that a piece of work is over.
ending: completion completed complete finished finish end ended succeeded success successful done

# Fields that give the state of the whole object in a word.
phase: >-
  phase state status health compliant overallstatus
  currentstate currentstatus lifecyclestate result summarystate stage verdict outcome
# Fields that say yes or no.
flag: >-
  ready readytouse isready healthy available success succeeded synced valid
  provisioned reconciled deployed installed accepted applied registered pass passed
# Fields that are empty while all is well.
error: >-
  error errors err errormsg errormessage errorreason failuremessage
  failurereason lasterror lasterrors lasterrormessage validationerrors
  reconcileerror syncerror problems
# Beside a good summary, a field with one of these words is ignored.
aside: last backup backups snapshot snapshots restore job jobs run runs test tests verification
# A field with one of these words is about the past or about something else.
past: >-
  history recent previous prev old events related desired target spec config
  transitions timestamps log logs attempts revisions versions audit
  template initial expected labels annotations deprecated
# Words that mean trouble as the value, or at the head of the name, of any field,
alarm: failed failing error errored degraded unhealthy faulted broken invalid unavailable unready notready
# unless its name ends in one of these.
naming: name namespace id type kind mode policy strategy level severity action reason message
# Said of a part, as in podReady or readyWorkers, these show that it is up,
up: ready healthy
# these that it is as it was asked to be,
reached: available updated reconciled synced
# and these that it is lacking now, and not at some time in the past.
lacking: unavailable unready unhealthy
# What a workload is made of.
member: >-
  pod pods replica replicas node nodes member members instance instances
  deployment deployments stateful daemon workload workloads
# What runs now, as in runningVersion or active: {revision: a},
actual: active current running installed deployed applied actual
# what it is to become,
goal: desired target proposed expected update
# and the fields by which the two are compared.
revision: revision version sha commit hash digest image
