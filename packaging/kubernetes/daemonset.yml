# One recorder on each node. Build the image from packaging/Containerfile and put its name below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: loopscope
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: loopscope
  template:
    metadata:
      labels:
        app.kubernetes.io/name: loopscope
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9464'
    spec:
      hostPID: true # to see the processes of other pods
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: loopscope
          image: loopscope:0.1.0
          workingDir: /traces
          # The trace from before a restart is the one that says what went wrong, so it is kept.
          command:
            - sh
            - -ec
            - |
              if test -e current; then rm -rf previous; mv current previous; fi
              mkdir current
              exec loopscope record --runtime "$RUNTIME" --match "$MATCH" --listen 0.0.0.0:9464 --max-size 200M -o current/flight.loopscope
          env:
            - { name: RUNTIME, value: node } # or 'node,python'
            - { name: MATCH, value: . } # narrows that by command line
          ports:
            - { name: metrics, containerPort: 9464 }
          readinessProbe:
            httpGet: { path: /metrics, port: metrics }
          securityContext:
            runAsUser: 0 # Kubernetes gives added capabilities to root alone
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: { type: RuntimeDefault }
            # The runtime's own profile forbids reading processes that are under any other.
            appArmorProfile: { type: Unconfined }
            capabilities:
              drop: [ALL]
              # Debian's and Ubuntu's kernels give the stack of a running thread to SYS_ADMIN alone.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYS_ADMIN]
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            - { name: traces, mountPath: /traces }
      volumes:
        - name: traces
          emptyDir: { sizeLimit: 500Mi }
