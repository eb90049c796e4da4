package fakeec2

import (
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
)

// Template is a launch template.
type Template struct {
	ID, Name string
	Tags     map[string]string
	// Data is the LaunchTemplateData as it was sent.
	Data     *Form
	UserData string
}

// Templates returns the launch templates, oldest first.
func (s *Server) Templates() []*Template {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.templates)
}

// DeleteTemplates deletes every launch template, as someone tidying the account might.
func (s *Server) DeleteTemplates() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.templates = nil
}

var templateName = regexp.MustCompile(`^[a-zA-Z0-9().\-/_]{3,128}$`)

func (s *Server) template(name string) (*Template, *apiError) {
	if found := find(s.templates, func(t *Template) bool { return t.Name == name }); found != nil {
		return *found, nil
	}
	return nil, reject("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
}

func (s *Server) createTemplate(f *Form) (markup, *apiError) {
	name, data := f.Get("LaunchTemplateName"), f.at("LaunchTemplateData")
	userData, badUserData := base64.StdEncoding.DecodeString(data.Get("UserData"))
	switch existing, _ := s.template(name); {
	case existing != nil:
		return "", reject("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	case !templateName.MatchString(name):
		return "", reject("InvalidLaunchTemplateName.MalformedException", "The launch template name is not valid.")
	case badUserData != nil || len(userData) > 16<<10:
		return "", reject("InvalidUserData.Malformed", "User data must be base64, and is limited to 16384 bytes")
	case len(data.List("NetworkInterface")) > 0 && len(data.List("SecurityGroupId")) > 0:
		return "", reject("InvalidParameterCombination", "Network interfaces and instance-level security groups may not be specified on the same request")
	}
	template := &Template{fmt.Sprintf("lt-%017x", crc32.ChecksumIEEE([]byte(name))), name, f.Tags("launch-template"), data, string(userData)}
	s.templates = append(s.templates, template)
	return element("launchTemplate", template.render()), nil
}

func (t *Template) render() markup {
	return leaf("launchTemplateId", t.ID) + leaf("launchTemplateName", t.Name) + tagSet(t.Tags)
}

func (s *Server) describeTemplates(f *Form) (markup, *apiError) {
	var rows []row
	for _, template := range s.templates {
		rows = append(rows, row{tags: template.Tags, render: template.render})
	}
	return s.listing(f, "launchTemplates", 200, rows)
}

func (s *Server) deleteTemplate(f *Form) (markup, *apiError) {
	template, err := s.template(f.Get("LaunchTemplateName"))
	if err != nil {
		return "", err
	}
	s.templates = slices.DeleteFunc(s.templates, func(t *Template) bool { return t == template })
	return element("launchTemplate", template.render()), nil
}
