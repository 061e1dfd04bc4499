/* A service that adds "start" and "stop" to the file LOG, and passes through the pending states. */
#include <windows.h>
#include <stdio.h>

static SERVICE_STATUS_HANDLE handle;
static HANDLE stop;

static void report(DWORD state) {
	SERVICE_STATUS status = {SERVICE_WIN32_OWN_PROCESS, state, state == SERVICE_RUNNING ? SERVICE_ACCEPT_STOP : 0};
	SetServiceStatus(handle, &status);
}

static void note(const char *word) {
	FILE *log = fopen(LOG, "ab");
	fprintf(log, "%s\n", word);
	fclose(log);
}

static void WINAPI control(DWORD code) {
	if (code == SERVICE_CONTROL_STOP) {
		report(SERVICE_STOP_PENDING);
		SetEvent(stop);
	}
}

static void WINAPI serve(DWORD count, char **arguments) {
	stop = CreateEventA(NULL, TRUE, FALSE, NULL);
	handle = RegisterServiceCtrlHandlerA(arguments[0], control);
	report(SERVICE_START_PENDING);
	note("start");
	report(SERVICE_RUNNING);
	WaitForSingleObject(stop, INFINITE);
	note("stop");
	report(SERVICE_STOPPED);
}

int main(void) {
	SERVICE_TABLE_ENTRYA table[] = {{"", serve}, {NULL, NULL}};
	return !StartServiceCtrlDispatcherA(table);
}
