// A task of your own: one fact, and the change that follows from it. examples/symlink.yml uses it.

/**
 * @param {{ path: string, target: string }} options
 * @param {typeof import('provision')} provision
 */
export default function symlink({ path, target }, { fact, sh, StepError, task }) {
  const linkState = fact(sh`readlink -n -- ${path} || test ! -e ${path}`, ({ code, stdout }) => {
    if (code !== 0) throw new StepError(`${path} is not a symlink`, { hint: 'Move it away first.' });
    return stdout;
  });

  return task('symlink', `Link ${path}`, () => [
    async ({ read }) => {
      if ((await read(linkState)) === target) return [];
      return [{ summary: `link ${path} to ${target}`, apply: ({ run }) => run(sh`ln -sfT -- ${target} ${path}`) }];
    },
  ]);
}
