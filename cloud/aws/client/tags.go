package client

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
)

// Filter matches any of the values.
func Filter(name string, values ...string) *ec2.Filter {
	return &ec2.Filter{Name: &name, Values: aws.StringSlice(values)}
}

// Tags lists tags by key, because a repeated request must equal the first to the letter.
func Tags(tags map[string]string) []*ec2.Tag {
	var list []*ec2.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, &ec2.Tag{Key: new(key), Value: new(tags[key])})
	}
	return list
}

// TagEach asks for the same tags on each kind of resource.
func TagEach(tags map[string]string, kinds ...string) []*ec2.TagSpecification {
	var specifications []*ec2.TagSpecification
	for _, kind := range kinds {
		specifications = append(specifications, &ec2.TagSpecification{ResourceType: new(kind), Tags: Tags(tags)})
	}
	return specifications
}

// TagMap is the inverse of Tags.
func TagMap(list []*ec2.Tag) map[string]string {
	tags := make(map[string]string, len(list))
	for _, tag := range list {
		tags[aws.StringValue(tag.Key)] = aws.StringValue(tag.Value)
	}
	return tags
}

// Optional leaves an empty text out of a request.
func Optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
