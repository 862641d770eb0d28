# Teaches Argo CD the health of Leveret's resources:
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
# Argo CD takes a wildcard only under this one key, so merge by hand if you already use it.
data:
  resource.customizations: |
    "leveret.dev/*":
      health.lua: |
        local health = {Ready = "Healthy", Reconciling = "Progressing", Stalled = "Degraded", Paused = "Suspended"}
        if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
          for _, condition in ipairs(obj.status.conditions or {}) do
            if condition.status == "True" then
              return {status = health[condition.type], message = condition.message}
            end
          end
        end
        return {status = "Progressing", message = "waiting for the operator"}
