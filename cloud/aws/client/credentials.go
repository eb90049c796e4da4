package client

import (
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/credentials/stscreds"
	"github.com/aws/aws-sdk-go/aws/defaults"
	"github.com/aws/aws-sdk-go/aws/ec2metadata"
	"github.com/aws/aws-sdk-go/aws/request"
	"github.com/aws/aws-sdk-go/aws/session"
)

// newSession finds the source of credentials, and makes no call.
func newSession(config aws.Config) (*session.Session, error) {
	// Otherwise a fault of EKS Pod Identity reads the same as no setup at all.
	config.CredentialsChainVerboseErrors = new(true)
	handlers := defaults.Handlers()
	handlers.Build.PushBack(shortenMetadataTimeout)
	return session.NewSessionWithOptions(session.Options{
		Config: config, Handlers: handlers, SharedConfigState: session.SharedConfigEnable,
		CredentialsProviderOptions: &session.CredentialsProviderOptions{WebIdentityRoleProviderOptions: renewEarly},
	})
}

func renewEarly(provider *stscreds.WebIdentityRoleProvider) { provider.ExpiryWindow = 5 * time.Minute }

// shortenMetadataTimeout restores the short timeout that the SDK drops once it is given an HTTP client. Off EC2, or
// past the hop limit, the metadata service is silent, and each call would take minutes to fail.
func shortenMetadataTimeout(r *request.Request) {
	if r.ClientInfo.ServiceName == ec2metadata.ServiceName {
		r.Config.HTTPClient = &http.Client{Timeout: time.Second}
	}
}
