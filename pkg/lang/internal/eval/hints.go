package eval

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// removedFromStdlib are the functions that stdlib 8 had, and that neither stdlib 9 nor Puppet has.
const removedFromStdlib = `dig44 has_key hash is_absolute_path is_array is_bool is_domain_name is_email_address is_float
	is_function_available is_hash is_integer is_ip_address is_ipv4_address is_ipv6_address is_mac_address is_numeric is_string private
	sprintf_hash try_get_value type3x validate_absolute_path validate_array validate_bool validate_hash validate_integer
	validate_ip_address validate_ipv4_address validate_ipv6_address validate_numeric validate_re validate_slength validate_string`

// inStdlib are the functions of stdlib 9 whose names do not start with "stdlib::".
const inStdlib = `any2array any2bool assert_private base64 basename batch_escape bool2num bool2str clamp concat convert_base count
	deep_merge defined_with_params delete delete_at delete_regex delete_undef_values delete_values deprecation difference dirname dos2unix
	enclose_ipv6 ensure_packages ensure_resource ensure_resources fact fqdn_rand_string fqdn_rotate fqdn_uuid get_module_path getparam glob
	grep has_interface_with has_ip_address has_ip_network intersection is_a join_keys_to_values load_module_metadata loadjson loadyaml
	member merge num2bool os_version_gte parsehocon parsejson parsepson parseyaml pick pick_default powershell_escape prefix pry pw_hash
	range regexpescape reject reverse seeded_rand seeded_rand_string shell_escape shell_join shell_split shuffle squeeze str2bool
	str2saltedpbkdf2 str2saltedsha512 suffix swapcase time to_bytes to_json to_json_pretty to_python to_ruby to_toml to_yaml type_of union
	unix2dos uriescape validate_augeas validate_cmd validate_domain_name validate_email_address validate_legacy
	validate_x509_rsa_key_pair values_at zip`

// functionHint returns the end of the message about an unknown function, if it is known where that function would come from.
func (p *Program) functionHint(name string) string {
	switch {
	case slices.Contains(strings.Fields(removedFromStdlib), name):
		return "; stdlib had it until version 8, and stdlib 9 removed it"
	case !slices.Contains(strings.Fields(inStdlib), name):
		return p.moduleHint(name)
	case p.env.Module("stdlib") == nil:
		return "; it comes with the module stdlib, which is not on the module path"
	}
	return "; stdlib 9 has it, and the stdlib on the module path does not"
}

// moduleHint names the module that a qualified name belongs to, if that module is missing.
func (p *Program) moduleHint(name string) string {
	module, _, isQualified := strings.Cut(name, "::")
	if !isQualified || p.env.Module(module) != nil {
		return ""
	}
	return missingModule(module)
}

func missingModule(name string) string {
	return "; it would be in the module " + name + ", which is not on the module path"
}

// classHint returns the end of the message about an unknown class: a near name, or else where the class would be.
func (p *Program) classHint(name string) string {
	if suggestion := diag.Suggest(name, p.loader.NamesNear(name)); suggestion != "" {
		return suggestion
	}
	module, rest, isQualified := strings.Cut(name, "::")
	if p.env.Module(module) == nil {
		return missingModule(module)
	}
	if !isQualified {
		rest = "init"
	}
	return "; the module " + module + " would have it in manifests/" + strings.ReplaceAll(rest, "::", "/") + ".pp"
}
