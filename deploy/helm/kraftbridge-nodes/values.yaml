# The StatefulSet, its Service and its disruption budget have this name. So has a Secret that you provide, with each
# pod's file under the key POD.properties. Pod N is the voter at NAME-N.NAME.NAMESPACE.svc.cluster.local, and its
# log.dirs is /var/lib/kraft/data.
name: kafka-controller
replicas: 3
port: 9093

# Until the decommission, an image from deploy/image/Dockerfile. Then set stock, your Kafka image, and in the Secret
# each pod's /var/lib/kraft/data/kraftbridge-stock.properties.
image: ""
stock: false
# For Apache's migration controller, on your image of Kafka 3.9. A pod then waits until its directory has been formatted,
# and while /var/lib/kraft/stopped exists.
apache: false
start: /opt/kafka/bin/kafka-server-start.sh

storage: 10Gi
storageClassName: ""
updateStrategy: RollingUpdate

env: []
volumes: []
volumeMounts: []
resources: {}
podSecurityContext: {fsGroup: 1000}
# Kubernetes tells {} from null here, and would restart the controllers that the chart takes over.
securityContext: null
imagePullSecrets: []
nodeSelector: {}
tolerations: []
hostAliases: []
