"""SERVERS PREFIX COUNT: each of COUNT admin clients creates a topic, in up to ten tries."""

import sys

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

servers, prefix, count = sys.argv[1:]


def create(topic):
    client = AdminClient({"bootstrap.servers": servers})
    # As one that has run for a while. A new connection would have it ask again who the controller is.
    for broker in "123":
        for answer in client.describe_configs([ConfigResource("broker", broker)]).values():
            answer.result()
    client.list_topics(timeout=30)
    for _ in range(10):
        try:
            client.create_topics([NewTopic(topic, 1, 1)])[topic].result()
            return "created"
        except KafkaException as e:
            if e.args[0].code() != KafkaError.NOT_CONTROLLER:
                raise
            client.poll(0.1)
    return "refused"


for i in range(int(count)):
    print(create(f"{prefix}-{i}"))
