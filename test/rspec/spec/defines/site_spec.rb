# frozen_string_literal: true

require 'spec_helper'

describe 'web::site' do
  let(:title) { 'shop' }
  let(:params) { { root: '/srv/shop' } }
  let(:pre_condition) { 'class web {} include web' }

  it { is_expected.to compile.with_all_deps }
  it { is_expected.to contain_file('/etc/nginx/sites/shop').with_content('/SRV/SHOP').that_notifies('Class[web]') }
  it { is_expected.not_to contain_package('nginx') }

  context 'with no root' do
    let(:params) { {} }

    it { is_expected.to compile.and_raise_error(/Web::Site\[shop\]: expects a value for parameter 'root'/) }
  end

  context 'with a mode that the type file refuses' do
    let(:params) { { root: '/srv/shop', mode: 'readable' } }

    it { is_expected.to compile.and_raise_error(/file mode specification is invalid/) }
  end
end
