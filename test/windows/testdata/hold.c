// hold SHARED HELD LINE runs a command line while it has two files open. It lets others rename only the first.
#include <windows.h>

int main(int argc, char **argv) {
	STARTUPINFOA startup = {sizeof startup};
	PROCESS_INFORMATION process;
	DWORD status = 100;
	HANDLE shared = CreateFileA(argv[1], GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL, OPEN_EXISTING, 0, NULL);
	HANDLE held = CreateFileA(argv[2], GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
	if (CreateProcessA(NULL, argv[3], NULL, NULL, TRUE, 0, NULL, NULL, &startup, &process)) {
		WaitForSingleObject(process.hProcess, INFINITE);
		GetExitCodeProcess(process.hProcess, &status);
	}
	// A deleted file goes with its last handle. Wine closes those of an ended process only after the host has seen it end.
	CloseHandle(shared);
	CloseHandle(held);
	return status;
}
