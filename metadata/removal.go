package metadata

// TopicRemoval returns the records that remove a topic of the Image.
//
// They delete each config first, although a RemoveTopicRecord implies that.
// Kafka keeps the configs of a topic whose creation and removal it replays in
// one go, as it does at every start, and gives them to the next topic of that name.
func (im *Image) TopicRemoval(topic *Topic) (records []Record) {
	for _, key := range sortedNames(im.Config(ConfigResource{Type: ConfigTopic, Name: topic.Name})) {
		records = append(records, &ConfigRecord{ResourceType: ConfigTopic, ResourceName: topic.Name, Name: key})
	}
	return append(records, &RemoveTopicRecord{TopicID: topic.ID})
}
