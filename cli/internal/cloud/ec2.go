package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
)

const (
	// markTag has the machine's ID.
	markTag = "bunraku:machine"
	// listingDelay is how long EC2 may take to list a new instance.
	listingDelay = 5 * time.Minute
)

// serverFault matches the codes with which EC2, or a proxy on the way to it, reports a fault of its own.
var serverFault = regexp.MustCompile(`An error occurred \((Internal\w*|\w*Unavailable|5[0-9][0-9])\)`)

// ec2 drives the program aws. A machine's mark is its ID, both as a tag and as the client token that makes run-instances
// idempotent. A copy of an instance has the tag, but not the client token.
type ec2 struct {
	region, endpoint, awsProfile string
	image, instanceType, subnet  string
	keyName, instanceProfile     string
	securityGroups               []string
}

func readEC2(r *profileReader) ec2 {
	return ec2{
		region:          r.required("region", `[a-z]+(-[a-z]+)+-[0-9]+`, "a region such as eu-west-1"),
		image:           r.required("image", `ami-[0-9a-f]+|resolve:ssm:\S+`, "an image such as ami-0abc1234"),
		instanceType:    r.required("size", `[a-z0-9-]+\.[a-z0-9-]+`, "an instance type such as t3.small"),
		subnet:          r.required("network", `subnet-[0-9a-f]+`, "a subnet such as subnet-0abc1234"),
		securityGroups:  r.list("security_groups", `sg-[0-9a-f]+`, "security groups such as sg-0abc1234"),
		keyName:         r.optional("key_name", `[^:]+`, "the name of a key pair"),
		instanceProfile: r.optional("instance_profile", `[\w+=.@-]+`, "the name of an instance profile"),
		awsProfile:      r.optional("aws_profile", `\S+`, "the name of a profile of the program aws"),
		endpoint:        r.optional("endpoint", `https?://\S+`, "an http or https URL"),
	}
}

// option returns an option with its value, or nothing if the value is empty.
func option(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{name, value}
}

// aws runs a command, and decodes its output into reply.
func (d ec2) aws(ctx context.Context, reply any, args ...string) error {
	args = slices.Concat(
		args,
		[]string{"--output", "json", "--region", d.region},
		option("--endpoint-url", d.endpoint),
		option("--profile", d.awsProfile),
	)
	output, err := run(ctx, "aws", args...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(output), reply); err != nil {
		return fmt.Errorf("aws %s %s did not print the expected JSON: %w", args[0], args[1], err)
	}
	return nil
}

// Place names the account too, since with the credentials of another account a running instance would seem to be gone.
func (d ec2) Place(ctx context.Context) (string, error) {
	var identity struct{ Account string }
	if err := d.aws(ctx, &identity, "sts", "get-caller-identity"); err != nil {
		return "", err
	}
	return fmt.Sprintf("the AWS account %s, %s", identity.Account, d.region), nil
}

type ec2Tag struct{ Key, Value string }

type ec2Instance struct {
	ID          string `json:"InstanceId"`
	ClientToken string
	State       struct{ Name string }
	Tags        []ec2Tag
}

func (i ec2Instance) carriesMark(m api.Machine) bool {
	return i.ClientToken == m.ID && slices.Contains(i.Tags, ec2Tag{Key: markTag, Value: m.ID})
}

func (i ec2Instance) state() State {
	switch i.State.Name {
	case "shutting-down", "terminated":
		return Ended
	case "stopping", "stopped":
		return Stopped
	default:
		return Running
	}
}

// describe lists instances by a filter, which unlike --instance-ids gives no error if there are none.
func (d ec2) describe(ctx context.Context, filter, value string) (instances []ec2Instance, err error) {
	var reply struct {
		Reservations []struct{ Instances []ec2Instance }
	}
	err = d.aws(ctx, &reply, "ec2", "describe-instances", "--filters", "Name="+filter+",Values="+value)
	for _, reservation := range reply.Reservations {
		instances = append(instances, reservation.Instances...)
	}
	return instances, err
}

// marked returns the instances that carry the machine's mark. It fails if the recorded instance exists but lacks the mark.
func (d ec2) marked(ctx context.Context, m api.Machine) ([]ec2Instance, error) {
	instances, err := d.describe(ctx, "tag:"+markTag, m.ID)
	if err != nil {
		return nil, err
	}
	instances = slices.DeleteFunc(instances, func(i ec2Instance) bool { return !i.carriesMark(m) })
	isRecorded := func(i ec2Instance) bool { return i.ID == m.Instance }
	if m.Instance == "" || slices.ContainsFunc(instances, isRecorded) {
		return instances, nil
	}
	recorded, err := d.describe(ctx, "instance-id", m.Instance)
	switch {
	case err != nil:
		return nil, err
	case len(recorded) == 0 && m.State == api.MachineStateCreated && time.Since(m.Changed) < listingDelay:
		return nil, fmt.Errorf("EC2 does not list the new instance %s yet; try again in a minute", m.Instance)
	case len(recorded) > 0 && recorded[0].state() != Ended && !recorded[0].carriesMark(m):
		return nil, errNoMark(m, m.Instance)
	}
	return append(instances, recorded...), nil
}

// Find prefers an instance that has not ended.
func (d ec2) Find(ctx context.Context, m api.Machine) (found Instance, err error) {
	instances, err := d.marked(ctx, m)
	for _, i := range instances {
		if found.State == Absent || found.State == Ended {
			found = Instance{ID: i.ID, State: i.state()}
		}
	}
	return found, err
}

func (d ec2) Create(ctx context.Context, m api.Machine, userData string) (string, error) {
	// Neither a node's name nor an ID has a character that means something in this notation.
	tags := fmt.Sprintf("ResourceType=instance,Tags=[{Key=Name,Value=%s},{Key=%s,Value=%s}]", m.Name, markTag, m.ID)
	args := []string{
		"ec2", "run-instances", "--count", "1", "--client-token", m.ID, "--tag-specifications", tags,
		"--image-id", d.image, "--instance-type", d.instanceType, "--subnet-id", d.subnet,
	}
	args = append(args, option("--key-name", d.keyName)...)
	if d.instanceProfile != "" {
		args = append(args, "--iam-instance-profile", "Name="+d.instanceProfile)
	}
	if len(d.securityGroups) > 0 {
		args = slices.Concat(args, []string{"--security-group-ids"}, d.securityGroups)
	}
	var reply struct{ Instances []ec2Instance }
	err := withPrivateFiles(map[string]string{"user-data": userData}, func(dir string) error {
		return d.aws(ctx, &reply, append(args, "--user-data", "file://"+filepath.Join(dir, "user-data"))...)
	})
	if err != nil && isRefusal(err) {
		return "", err
	}
	if err != nil {
		return "", UnsureError{err}
	}
	if len(reply.Instances) == 0 {
		return "", errors.New("aws ec2 run-instances named no instance")
	}
	return reply.Instances[0].ID, nil
}

// isRefusal reports whether EC2 has answered a call, and turned it down. After a timeout or a fault of its own it may have acted.
// The exit status cannot tell, since version 1 of aws has the same for all of these.
func isRefusal(err error) bool {
	said := err.Error()
	return strings.Contains(said, "An error occurred (") && !serverFault.MatchString(said)
}

func (d ec2) Destroy(ctx context.Context, m api.Machine) error {
	instances, err := d.marked(ctx, m)
	if err != nil {
		return err
	}
	for _, i := range instances {
		if i.state() == Ended {
			continue
		}
		if err := d.aws(ctx, &struct{}{}, "ec2", "terminate-instances", "--instance-ids", i.ID); err != nil {
			return err
		}
	}
	return nil
}
