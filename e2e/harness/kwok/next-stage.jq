# Names the one stage that a pod is due for, so that no two stages compete.
def images: [(.initContainers, .containers) | .[]? | .image];
[.status | (.initContainerStatuses, .containerStatuses) | .[]?] as $statuses
| [$statuses[].state.waiting.reason] as $waiting
| if .metadata.deletionTimestamp then "delete"
  elif any(.spec | images[]; contains("manual")) then "none"
  elif .status.phase == "Succeeded" or .status.phase == "Failed" then "none"
  elif (.spec | images) != [$statuses[].image] then "start"
  elif any($waiting[]; . == "ErrImagePull") then "pull-back-off"
  elif .spec.restartPolicy != "Never" and any($statuses[]; (.state.terminated.exitCode // 0) != 0) then "crash-back-off"
  elif any($waiting[]; . == "ImagePullBackOff" or . == "CrashLoopBackOff") then "retry"
  elif .spec.restartPolicy != "Always" and .status.phase == "Running" then "finish"
  else "none"
  end
