package fakeec2

import (
	"net/http"
	"slices"
	"strings"
)

func (s *Server) profile(name string) *Profile {
	return find(s.account.Profiles, func(p Profile) bool { return p.Name == name })
}

// checkProfile is EC2's view of a profile, which trails IAM's.
func (s *Server) checkProfile(name string) *apiError {
	if profile := s.profile(name); profile == nil || profile.Role == "" || s.clock.Since(s.roleAdded[name]) < s.options.ProfileLag {
		return reject("InvalidParameterValue", "Value (%s) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name", name)
	}
	return nil
}

// authorizeTags is all of IAM's policies that the fake evaluates.
func (s *Server) authorizeTags(f *Form) *apiError {
	for _, kind := range s.account.Untaggable {
		if f.Tags(kind) != nil {
			return &apiError{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform: ec2:CreateTags on " + kind}
		}
	}
	return nil
}

func (p *Profile) render() markup {
	return leaf("InstanceProfileName", p.Name) + leaf("Path", p.Path) + leaf("Roles/member/RoleName", p.Role)
}

func (s *Server) runIAM(action string, f *Form) (markup, *apiError) {
	result, err := s.profileAction(action, f)
	return element(action+"Result", result), err
}

func (s *Server) profileAction(action string, f *Form) (markup, *apiError) {
	name := f.Get("InstanceProfileName")
	profile := s.profile(name)
	conflict := func(code, message string) *apiError { return &apiError{http.StatusConflict, code, message} }
	switch {
	case action == "ListInstanceProfiles":
		return s.listProfiles(f.Get("PathPrefix")), nil
	case action == "CreateInstanceProfile" && profile != nil:
		return "", conflict("EntityAlreadyExists", "Instance Profile "+name+" already exists.")
	case action == "CreateInstanceProfile":
		s.account.Profiles = append(s.account.Profiles, Profile{Name: name, Path: f.Get("Path"), Tags: f.pairs("Tags.member")})
		return element("InstanceProfile", s.profile(name).render()), nil
	case profile == nil:
		return "", &apiError{http.StatusNotFound, "NoSuchEntity", "Instance Profile " + name + " cannot be found."}
	case action == "GetInstanceProfile":
		return element("InstanceProfile", profile.render()), nil
	case action == "AddRoleToInstanceProfile" && !slices.Contains(s.account.Roles, f.Get("RoleName")):
		return "", &apiError{http.StatusNotFound, "NoSuchEntity", "The role with name " + f.Get("RoleName") + " cannot be found."}
	case action == "AddRoleToInstanceProfile" && profile.Role != "":
		return "", conflict("LimitExceeded", "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1")
	case action == "AddRoleToInstanceProfile":
		profile.Role, s.roleAdded[name] = f.Get("RoleName"), s.clock.Now()
	case action == "RemoveRoleFromInstanceProfile":
		profile.Role = ""
	case action == "DeleteInstanceProfile" && profile.Role != "":
		return "", conflict("DeleteConflict", "Cannot delete entity, must remove roles from instance profile first.")
	case action == "DeleteInstanceProfile":
		s.account.Profiles = slices.DeleteFunc(s.account.Profiles, func(p Profile) bool { return p.Name == name })
	default:
		return "", unknownAction(action)
	}
	return "", nil
}

func (s *Server) listProfiles(prefix string) markup {
	var members []markup
	for _, profile := range s.account.Profiles {
		if strings.HasPrefix(profile.Path, prefix) {
			members = append(members, element("member", profile.render()))
		}
	}
	return element("InstanceProfiles", members...) + leaf("IsTruncated", false)
}
