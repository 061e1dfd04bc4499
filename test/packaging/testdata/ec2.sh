# The real aws talks to moto on loopback, with made-up credentials.
export AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test
endpoint=http://127.0.0.1:5000
ec2() { aws --endpoint-url $endpoint --region eu-west-1 --output text ec2 "$@"; }
start_fleet
serve_binary
serve 'Running on' env MOTO_EC2_LOAD_DEFAULT_AMIS=false /opt/bunraku-test/moto/bin/moto_server --host 127.0.0.1 --port 5000

profile() {
  cat >bunraku.conf <<END
[profile small]
provider = ec2
region = eu-west-1
endpoint = $endpoint
image = ami-12345678
size = t3.small
network = $1
url = $url
sha256 = $sha256
END
}
create() { operator machine create web01.example.com --config bunraku.conf --profile small --role web --environment staging "$@"; }
destroy() { operator machine destroy web01.example.com --config bunraku.conf --yes; }
instances() { ec2 describe-instances --query 'Reservations[].Instances[].[InstanceId,InstanceType,State.Name]'; }

profile subnet-0bad
says 1 'An error occurred (InvalidSubnetID.NotFound) when calling the RunInstances operation' create
is '' eval "operator ca token list | grep web01"

profile "$(ec2 describe-subnets --query 'Subnets[0].SubnetId')"
says 0 'is the instance i-' create --timeout 0
instance=$(listed web01.example.com instance)

# The same command finds that instance, and follows it to the end of its first run.
create >created 2>&1 &
creating=$!
mkdir seed
echo "instance-id: $instance" >seed/meta-data
ec2 describe-instance-attribute --instance-id "$instance" --attribute userData --query UserData.Value | base64 -d >seed/user-data
boot_with_cloud_init seed
wait $creating || { cat created >&2; exit 1; }
says 0 "is the instance $instance, and its first run succeeded: 1 changed" cat created
is 'staging web01.example.com web' cat /srv/compiled
is enrolled listed web01.example.com state

ec2 delete-tags --resources "$instance" --tags Key=bunraku:machine
says 1 'does not carry the mark' destroy
ec2 create-tags --resources "$instance" --tags "Key=bunraku:machine,Value=$(listed web01.example.com id)"
says 0 Destroyed destroy
is "$instance"$'\tt3.small\tterminated' instances
is '[]' operator machine list --json
is '[]' operator nodes --json
