/* An installer. It lists NAME at VERSION in Add/Remove Programs, or with /uninstall takes it out, and adds its
   arguments to the file LOG. /32 chooses the 32-bit view of the registry, and /exit=N the status. */
#include <windows.h>
#include <stdio.h>
#include <string.h>

static void set(HKEY key, const char *name, const char *text) {
	RegSetValueExA(key, name, 0, REG_SZ, (const BYTE *)text, strlen(text) + 1);
}

int main(void) {
	const char *path = "Software\\Microsoft\\Windows\\CurrentVersion\\Uninstall\\" NAME;
	const char *arguments = strstr(GetCommandLineA(), ".exe") + strlen(".exe");
	const char *chosen = strstr(arguments, "/exit=");
	int status = chosen ? atoi(chosen + strlen("/exit=")) : 0;
	REGSAM view = strstr(arguments, "/32") ? KEY_WOW64_32KEY : KEY_WOW64_64KEY;
	char self[MAX_PATH], uninstall[2 * MAX_PATH];
	HKEY key;

	FILE *log = fopen(LOG, "ab");
	fprintf(log, "setup%s\n", arguments + (*arguments == '"'));
	fclose(log);
	if (status != 0 && status != ERROR_SUCCESS_REBOOT_REQUIRED && status != ERROR_SUCCESS_REBOOT_INITIATED)
		return status;
	if (strstr(arguments, "/uninstall"))
		return RegDeleteKeyExA(HKEY_LOCAL_MACHINE, path, view, 0);
	if (RegCreateKeyExA(HKEY_LOCAL_MACHINE, path, 0, NULL, 0, KEY_WRITE | view, NULL, &key, NULL))
		return 1;
	GetModuleFileNameA(NULL, self, sizeof self);
	snprintf(uninstall, sizeof uninstall, "%s /uninstall%s", self, view == KEY_WOW64_32KEY ? " /32" : "");
	set(key, "DisplayName", NAME);
	set(key, "DisplayVersion", VERSION);
	set(key, "UninstallString", uninstall);
	return status;
}
