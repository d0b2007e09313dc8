# SPDX-License-Identifier: BSD-2-Clause
# The image is your own: FROM scratch, with build/objsnoop-static copied to /objsnoop.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: objsnoop
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: objsnoop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: objsnoop
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9753"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      # On SIGTERM it takes its code out of every process, which SIGKILL would cut short.
      terminationGracePeriodSeconds: 120
      nodeSelector:
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
      containers:
        - name: objsnoop
          image: objsnoop:local
          command: [/objsnoop]
          args: [serve, --match, gunicorn, --listen, "0.0.0.0:9753"]
          ports:
            - name: metrics
              containerPort: 9753
          readinessProbe:
            httpGet:
              path: /
              port: metrics
          resources:
            requests:
              cpu: 50m
              memory: 256Mi
          securityContext:
            privileged: true
