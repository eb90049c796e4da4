package fakeec2

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"joiner.dev/joiner/api"
	"joiner.dev/joiner/cloud"
)

// jsonRequest holds the fields of all the JSON actions.
type jsonRequest struct {
	Name, NextToken                                         string
	MaxResults                                              int
	Filters                                                 []struct{ Field, Value string }
	QueueName, ReceiptHandle                                string
	MaxNumberOfMessages, WaitTimeSeconds, VisibilityTimeout int
}

func (s *Server) runJSON(r *http.Request, action string) (string, *apiError) {
	var in jsonRequest
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		return "", reject("SerializationException", "%v", err)
	}
	switch action {
	case "GetParameter":
		return s.getParameter(in.Name)
	case "GetProducts":
		return s.getProducts(in), nil
	case "GetQueueUrl":
		if in.QueueName != Queue {
			return "", reject("AWS.SimpleQueueService.NonExistentQueue", "The specified queue does not exist.")
		}
		return encode(map[string]string{"QueueUrl": "http://" + r.Host + "/" + AccountID + "/" + Queue}), nil
	case "ReceiveMessage":
		messages := s.queue.receive(r.Context(), max(1, in.MaxNumberOfMessages),
			time.Duration(in.WaitTimeSeconds)*time.Second, time.Duration(cmp.Or(in.VisibilityTimeout, 30))*time.Second)
		return encode(map[string][]message{"Messages": messages}), nil
	case "DeleteMessage":
		s.queue.delete(in.ReceiptHandle)
		return "{}", nil
	}
	return "", unknownAction(action)
}

func (s *Server) getParameter(name string) (string, *apiError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, found := s.account.Parameters[name]
	if !found {
		return "", reject("ParameterNotFound", "")
	}
	return fmt.Sprintf(`{"Parameter":{"Name":%s,"Value":%s}}`, encode(name), encode(value)), nil
}

// getProducts keeps bare-metal types apart from the others, as the price list does.
func (s *Server) getProducts(in jsonRequest) string {
	family := find(in.Filters, func(f struct{ Field, Value string }) bool { return f.Field == "productFamily" })
	var page struct {
		PriceList []string
		NextToken string `json:",omitempty"`
	}
	start, _ := strconv.Atoi(in.NextToken)
	for at := max(0, start); at < len(s.types); at++ {
		if len(page.PriceList) == min(cmp.Or(in.MaxResults, 100), s.options.PageSize) {
			page.NextToken = strconv.Itoa(at)
			break
		}
		t := s.types[at]
		offering := find(t.Offerings, func(o cloud.Offering) bool { return o.CapacityType == api.OnDemand })
		if offering != nil && (family == nil || strings.Contains(family.Value, "metal") == strings.Contains(t.Hardware.Name, "metal")) {
			page.PriceList = append(page.PriceList, fmt.Sprintf(`{"product":{"attributes":{"instanceType":%s}},`+
				`"terms":{"OnDemand":{"SKU.TERM":{"priceDimensions":{"SKU.TERM.RATE":{"unit":"Hrs","pricePerUnit":{"USD":"%.10f"}}}}}}}`, encode(t.Hardware.Name), offering.Price))
		}
	}
	return encode(page)
}

func (s *Server) serveCluster(w http.ResponseWriter, r *http.Request) {
	s.answer(w, r, "DescribeCluster", func() (string, *apiError) {
		s.mu.Lock()
		defer s.mu.Unlock()
		c := s.account.Cluster
		if r.PathValue("name") != c.Name {
			return "", &apiError{http.StatusNotFound, "ResourceNotFoundException", "No cluster found for name: " + r.PathValue("name")}
		}
		cidrField := "serviceIpv4Cidr"
		if strings.Contains(c.ServiceCIDR, ":") {
			cidrField = "serviceIpv6Cidr"
		}
		return fmt.Sprintf(`{"cluster":{"arn":%s,"name":%s,"endpoint":%s,"version":%s,"certificateAuthority":{"data":%s},"kubernetesNetworkConfig":{%q:%s}}}`,
			encode(s.clusterARN()), encode(c.Name), encode(c.Endpoint), encode(c.Version), encode(c.CABundle), cidrField, encode(c.ServiceCIDR)), nil
	}, jsonError)
}
