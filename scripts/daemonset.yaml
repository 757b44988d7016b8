# Profiles every Python process of every node, with no gap, into the node's /var/lib/pybpf.
# Build the Dockerfile, name your image below, and `kubectl apply -f` this in a namespace that
# admits privileged pods. It needs Kubernetes 1.30, for appArmorProfile.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pybpf
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: pybpf}
  template:
    metadata:
      labels: {app.kubernetes.io/name: pybpf}
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {operator: Exists, effect: NoSchedule}
      containers:
        - name: pybpf
          image: registry.example/pybpf
          args:
            - record
            - --all
            - --endpoints
            - --every=60s
            - --store=/store
            - --keep=7d
            - --max-size=1G
            - --label=host=$(NODE)
          env:
            - name: NODE
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          # Without requests it would be starved, and evicted, just when the node is busy.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              # With the last two it opens a process's files as that process's user. Where
              # kernel.perf_event_paranoid is above 2, add SYS_ADMIN. Before Linux 5.11, add SYS_RESOURCE.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID]
          volumeMounts:
            - {name: store, mountPath: /store}
      volumes:
        - name: store
          hostPath: {path: /var/lib/pybpf, type: DirectoryOrCreate}
