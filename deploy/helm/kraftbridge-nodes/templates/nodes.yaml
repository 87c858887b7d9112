{{- /* The kubernetes driver renders this too, with no function but toJson. */ -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ toJson .Values.name }}
spec:
  clusterIP: None
  # Nodes must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: kafka-controller, app.kubernetes.io/instance: {{ toJson .Values.name }}}
  ports:
    - {name: controller, port: {{ toJson .Values.port }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ toJson .Values.name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kafka-controller, app.kubernetes.io/instance: {{ toJson .Values.name }}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ toJson .Values.name }}
spec:
  serviceName: {{ toJson .Values.name }}
  replicas: {{ toJson .Values.replicas }}
  podManagementPolicy: Parallel
  updateStrategy: {type: {{ toJson .Values.updateStrategy }}}
  # A controller listens before it has caught up.
  minReadySeconds: 15
  selector:
    matchLabels: {app.kubernetes.io/name: kafka-controller, app.kubernetes.io/instance: {{ toJson .Values.name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kafka-controller, app.kubernetes.io/instance: {{ toJson .Values.name }}}
    spec:
      terminationGracePeriodSeconds: 120
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      hostAliases: {{ toJson .Values.hostAliases }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: kafka-controller, app.kubernetes.io/instance: {{ toJson .Values.name }}}
      containers:
        - name: controller
          image: {{ toJson .Values.image }}
          {{- if .Values.stock }}
          command: [{{ toJson .Values.start }}, /etc/kafka-controller/$(POD_NAME).properties]
          {{- else if .Values.apache }}
          command:
            - sh
            - -c
            - trap exit TERM; while [ -e /var/lib/kraft/stopped ] || [ ! -e /var/lib/kraft/data/meta.properties ]; do sleep 1; done; exec "$@"
            - sh
            - {{ toJson .Values.start }}
            - /etc/kafka-controller/$(POD_NAME).properties
          {{- else }}
          command: [/usr/local/bin/migrator, serve, --config, /etc/kafka-controller/$(POD_NAME).properties, --, {{ toJson .Values.start }}]
          {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: LOG_DIR, value: /var/lib/kraft/logs}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: controller, containerPort: {{ toJson .Values.port }}}
          # The controller listener is the one port that outlives the handover. There is no liveness probe: it would
          # end a stock controller that is still replaying its log.
          readinessProbe:
            tcpSocket: {port: controller}
            periodSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          volumeMounts:
            - {name: metadata, mountPath: /var/lib/kraft}
            - {name: controller-files, mountPath: /etc/kafka-controller, readOnly: true}
            - {name: controller-tmp, mountPath: /tmp}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: controller-files, secret: {secretName: {{ toJson .Values.name }}}}
        - {name: controller-tmp, emptyDir: {}}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: metadata}
      spec:
        accessModes: [ReadWriteOnce]
        {{- if .Values.storageClassName }}
        storageClassName: {{ toJson .Values.storageClassName }}
        {{- end }}
        resources:
          requests: {storage: {{ toJson .Values.storage }}}
